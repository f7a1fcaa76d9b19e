core_sources += files(
  'abandoned-forwarder.c',
  'component-table.c',
  'consumer-pool.c',
  'engine-components.c',
  'engine-routes.c',
  'engine.c',
  'producer-template.c',
  'registry.c',
  'uri-set.c',
)
