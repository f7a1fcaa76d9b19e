if microhttpd_dep.found()
  plugin_specs += {
    'name': 'management-metrics',
    'sources': [files('exposition.c', 'metrics.c', 'scrape.c'), http_listener_sources],
    'dependencies': microhttpd_dep,
  }
endif
