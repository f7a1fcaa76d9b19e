plugin_specs += {
  'name': 'component-seda',
  'sources': files(
    'seda-deadlock.c',
    'seda-endpoint.c',
    'seda-queue.c',
    'seda-registry.c',
    'seda-senders.c',
    'seda-topic.c',
    'wakeup-coalescer.c',
  ),
}
