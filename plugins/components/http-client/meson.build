curl_dep = dependency('libcurl', version: '>= 7.85', required: get_option('http_client'), include_type: 'system')
if curl_dep.found()
  plugin_specs += {
    'name': 'component-http',
    'others': ['component-https', 'component-http4', 'component-https4'],
    'sources': [http_message_sources, io_loop_sources, files(
      'client.c',
      'client-endpoint.c',
      'request.c',
      'transfer.c',
      'transfer-manager.c',
    )],
    'dependencies': curl_dep,
  }
endif
