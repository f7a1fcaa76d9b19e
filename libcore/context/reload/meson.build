core_sources += files(
  'file-watcher.c',
  'plan-options.c',
  'plan.c',
  'reload-removal.c',
  'reload-switch.c',
  'reload.c',
  'settings-diff.c',
)
