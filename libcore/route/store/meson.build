core_sources += files(
  'endpoint-store.c',
  'message-saver.c',
  'part-failures.c',
  'restore-queue.c',
  'restorer.c',
  'resume-position.c',
  'store-worker.c',
)
core_headers += files(public / 'route/drover-endpoint-store.h')
