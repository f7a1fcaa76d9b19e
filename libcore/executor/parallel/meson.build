core_sources += files(
  'helper.c',
  'invoke.c',
  'loop.c',
  'placement.c',
  'team.c',
)
core_headers += files(
  public / 'executor/drover-parallel.h',
)
