virtual_sources = pool_fifo_sources + files(
  'blocking-pool.c',
  'carrier-loop.c',
  'carrier.c',
  'context.c',
  'fiber.c',
  'monitor.c',
  'overflow.c',
  'poller.c',
  'scheduler.c',
  'stack-mapping.c',
  'stack-pool.c',
  'pairing-heap.c',
  'virtual-factory.c',
  'virtual-runner.c',
)
virtual_include = include_directories('.')

# Newer shared builds of Boost.Context do not export the functions that we need. The fallback is ucontext.
boost_context = cc.find_library('boost_context', static: true, required: get_option('boost_context'))

plugin_specs += {
  'name': 'pool-virtual',
  'sources': virtual_sources,
  'dependencies': [threads_dep, boost_context],
  'c_args': boost_context.found() ? ['-DHAVE_BOOST_CONTEXT'] : [],
}
