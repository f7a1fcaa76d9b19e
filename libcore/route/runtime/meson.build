core_sources += files(
  'async-copy.c',
  'consumer-bytes.c',
  'consumer.c',
  'inflight-listing.c',
  'inflight-repository.c',
  'processor.c',
  'queued-message.c',
  'route-statistics.c',
  'route.c',
  'routing-loop.c',
  'suspension.c',
  'unit-of-work.c',
  'wait-graph.c',
)
core_headers += files(
  public / 'route/drover-unit-of-work.h',
  public / 'route/drover-in-flight.h',
  public / 'drover-unstable.h',
  public / 'route/drover-processor.h',
  public / 'route/drover-route.h',
  public / 'route/drover-suspension.h',
)
