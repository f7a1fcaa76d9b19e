core_sources += files(
  'cancellable-wait.c',
  'controller-actions.c',
  'controller-requests.c',
  'controller.c',
  'main-context-poller.c',
  'main-context.c',
  'service.c',
  'signal-handler.c',
  'socket-drain.c',
  'work-counter.c',
)
core_headers += files(
  public / 'lifecycle/drover-controller.h',
  public / 'lifecycle/drover-service.h',
  public / 'lifecycle/drover-socket-drain.h',
  public / 'lifecycle/drover-work-counter.h',
)
subdir('shutdown')
