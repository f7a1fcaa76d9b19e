core_sources += files(
  'dependency.c',
  'future-async.c',
  'future-listener.c',
  'future-result.c',
  'future-wait.c',
  'future.c',
  'slab.c',
  'task.c',
)
core_headers += files(
  public / 'executor/drover-future.h',
  public / 'executor/drover-task.h',
)
