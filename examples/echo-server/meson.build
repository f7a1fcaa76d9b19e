echo_server = executable('echo-server', 'echo-server.c', dependencies: [drover_dep, sanitizer_dep],
  override_options: example_options)
