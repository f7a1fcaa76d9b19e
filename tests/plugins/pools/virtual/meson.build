foreach name : ['profiles', 'stacks', 'stress', 'threads']
  test_specs += {'name': 'virtual-' + name, 'sources': files(name + '.c')}
endforeach

test_specs += {
  'name': 'virtual-pairing-heap',
  'sources': files('pairing-heap.c', meson.project_source_root() / 'plugins/pools/virtual/pairing-heap.c'),
  'dependencies': declare_dependency(include_directories: virtual_include),
}

# Runs threads.c again, on the plugin built without Boost.Context.
plugins += shared_module('drover-pool-virtual', virtual_sources,
  name_prefix: '',
  dependencies: [drover_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
)
test_specs += {
  'name': 'virtual-ucontext',
  'sources': files('threads.c'),
  'c_args': '-DPLUGIN_DIRECTORY="@0@"'.format(meson.current_build_dir()),
}
