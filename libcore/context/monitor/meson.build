core_sources += files(
  'route-listing.c',
  'stall-monitor.c',
)
