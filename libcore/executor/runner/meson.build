core_sources += files(
  'decorated-factory.c',
  'interceptor-chain.c',
  'runner-decorator.c',
  'runner-guard.c',
  'runner.c',
  'task-interceptor.c',
  'task-queue.c',
  'thread-pool-factory.c',
  'thread-pool-profile.c',
  'thread-runner.c',
  'worker-idle.c',
  'worker.c',
)
core_headers += files(
  public / 'executor/drover-runner-decorator.h',
  public / 'executor/drover-runner.h',
  public / 'executor/drover-task-interceptor.h',
  public / 'executor/drover-task-queue.h',
  public / 'executor/drover-thread-pool-factory.h',
  public / 'executor/drover-thread-pool-profile.h',
  public / 'executor/drover-thread-runner.h',
)
