core_sources += files(
  'bean-import.c',
  'configuration.c',
  'declarations.c',
  'load-session.c',
  'route-definition.c',
  'route-linker.c',
  'source-set.c',
)
