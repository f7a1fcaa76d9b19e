test_specs += [
  {
    'name': 'message-allocator',
    'sources': files('allocator.c', '../../libcore/base/platform.c', '../../libcore/base/allocator.c'),
    'dependencies': declare_dependency(
      include_directories: include_directories('../../libcore'),
      # The test counts the allocator's calls to these two functions.
      link_args: '-Wl,--wrap=g_malloc,--wrap=g_free',
    ),
  },
  {'name': 'message-header-map', 'sources': files('header-map.c')},
  {'name': 'message-take-setters', 'sources': files('take-setters.c')},
]
