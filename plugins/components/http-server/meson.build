gnutls_dep = dependency('gnutls', required: get_option('http_server'), include_type: 'system')
if microhttpd_dep.found() and gnutls_dep.found()
  plugin_specs += {
    'name': 'component-platform-http',
    'others': ['component-jetty', 'component-netty-http'],
    'sources': [http_listener_sources, http_message_sources, files(
      'consumer.c',
      'port.c',
      'routing.c',
      'server-endpoint.c',
      'static-files.c',
      'tls-keys.c',
      'translation.c',
    )],
    'dependencies': [microhttpd_dep, gnutls_dep],
  }
endif
