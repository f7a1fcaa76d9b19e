core_sources += files(
  'await.c',
  'blocking.c',
  'channel.c',
  'condition.c',
  'descriptor.c',
  'mutex.c',
  'waiter.c',
)
core_headers += files(
  public / 'executor/drover-await.h',
  public / 'executor/drover-blocking.h',
  public / 'executor/drover-channel.h',
  public / 'executor/drover-condition.h',
  public / 'executor/drover-mutex.h',
)
