core_sources += files(
  'route-reader.c',
  'step-pool.c',
  'step-support.c',
  'step.c',
)
