plugin_specs += {
  'name': 'component-file',
  'sources': files(
    'claims.c',
    'companions.c',
    'complaints.c',
    'file-endpoint.c',
    'inbox.c',
    'inbox-release.c',
    'inbox-scan.c',
    'move.c',
    'outbox.c',
    'pre-move.c',
    'selection.c',
    'syncer.c',
    'write-check.c',
  ),
}
