plugin_specs += {
  'name': 'component-netty',
  'others': ['component-netty4'],
  'sources': io_loop_sources + listening_socket_sources + files(
    'channel.c',
    'client.c',
    'peer.c',
    'port.c',
    'server.c',
    'stream.c',
    'tcp-endpoint.c',
  ),
}
