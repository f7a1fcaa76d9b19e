core_sources += files(
  'scheduled-executor.c',
  'timer-heap.c',
  'timer-queue.c',
)
core_headers += files(
  public / 'executor/drover-scheduled-executor.h',
)
