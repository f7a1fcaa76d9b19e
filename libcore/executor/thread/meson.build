core_sources += files(
  'kernel-call.c',
  'cpu-list.c',
  'task-sampler.c',
  'task-scope.c',
  'thread-name.c',
  'thread-reaper.c',
  'thread-spawner.c',
  'thread.c',
  'wait.c',
)
core_headers += files(
  public / 'executor/drover-thread.h',
)
