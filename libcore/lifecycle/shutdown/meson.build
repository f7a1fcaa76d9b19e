core_sources += files(
  'abandoned-work.c',
  'default-shutdown-strategy.c',
  'shutdown-aware.c',
  'shutdown-deadline.c',
  'shutdown-drain.c',
  'shutdown-flush.c',
  'shutdown-phases.c',
  'shutdown-report.c',
  'shutdown-statistics.c',
  'shutdown-strategy.c',
  'shutdown.c',
  'watchdog.c',
)
core_headers += files(
  public / 'lifecycle/drover-abandoned-work.h',
  public / 'lifecycle/drover-default-shutdown-strategy.h',
  public / 'lifecycle/drover-shutdown.h',
  public / 'lifecycle/drover-shutdown-aware.h',
  public / 'lifecycle/drover-shutdown-report.h',
  public / 'lifecycle/drover-shutdown-strategy.h',
)
