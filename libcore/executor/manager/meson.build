core_sources += files(
  'executor-manager.c',
  'manager-drain.c',
  'manager-monitor.c',
  'manager-plugins.c',
  'manager-pools.c',
  'manager-registry.c',
  'manager-shutdown.c',
)
core_headers += files(
  public / 'executor/drover-executor-manager.h',
)
