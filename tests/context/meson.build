test_specs += {'name': 'declarations', 'sources': files('declarations.c'), 'dependencies': route_fixture_dep}

shared_module('management-probe', 'probe-management.c', name_prefix: 'drover-', dependencies: drover_dep)
test_specs += {
  'name': 'management',
  'sources': files('management.c'),
  'c_args': '-DPLUGIN_DIRECTORY="@0@"'.format(meson.current_build_dir()),
}

shared_module('component-unhealthy', 'unhealthy-endpoint.c', name_prefix: 'drover-', dependencies: drover_dep)
test_specs += {
  'name': 'statistics',
  'sources': files('statistics.c'),
  'dependencies': route_fixture_dep,
  'c_args': '-DPLUGIN_DIRECTORY="@0@"'.format(meson.current_build_dir()),
}
foreach name : ['reload', 'reload-messages', 'stall-monitor']
  test_specs += {'name': name, 'sources': files(name + '.c'), 'dependencies': route_fixture_dep}
endforeach
foreach name : ['options', 'processor', 'route-builder']
  test_specs += {'name': name, 'sources': files(name + '.c')}
endforeach
