test_specs += {'name': 'parallel', 'sources': files('parallel.c'), 'one_core_too': true}

if host_machine.cpu_family() == 'x86_64' and get_option('b_sanitize') == 'none'
  test_specs += {
    'name': 'contention',
    'sources': files('contention.c'),
    'dependencies': declare_dependency(include_directories: include_directories('../../../libcore')),
  }
endif
