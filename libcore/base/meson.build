core_sources += files(
  'allocator.c',
  'barrier.c',
  'error.c',
  'histogram.c',
  'log.c',
  'platform.c',
)
core_headers += files(
  public / 'base/drover-error.h',
  public / 'base/drover-histogram.h',
  public / 'base/drover-log.h',
  public / 'drover-macros.h',
  public / 'base/drover-platform.h',
)
