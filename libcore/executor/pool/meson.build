core_sources += files(
  'executor-backlog.c',
  'executor-cancel.c',
  'executor-dump.c',
  'executor-keys.c',
  'executor-rejection.c',
  'executor-run.c',
  'executor-shutdown.c',
  'executor-state.c',
  'executor-statistics.c',
  'executor-submit-options.c',
  'executor-submit.c',
  'executor.c',
  'hold.c',
)
core_headers += files(
  public / 'executor/drover-bindings.h',
  public / 'executor/drover-executor.h',
)
