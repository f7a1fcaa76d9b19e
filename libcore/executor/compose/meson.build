core_sources += files(
  'async-wait.c',
  'combinator.c',
  'continuation.c',
  'link.c',
  'task-group-join.c',
  'task-group.c',
)
core_headers += files(
  public / 'executor/drover-continuation.h',
  public / 'executor/drover-task-group.h',
)
