core_sources += files(
  'component-endpoint.c',
  'component.c',
  'dynamic-endpoint.c',
  'endpoint-health.c',
  'endpoint-route.c',
  'endpoint.c',
  'send-processor.c',
)
core_headers += files(
  public / 'route/drover-component.h',
  public / 'route/drover-endpoint.h',
)
