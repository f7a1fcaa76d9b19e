if get_option('examples')
  test_specs += {
    'name': 'echo-server',
    'sources': files('echo-server.c'),
    'c_args': '-DECHO_SERVER="@0@"'.format(echo_server.full_path()),
  }
  plugins += echo_server
endif
