shared_module('store-memory', 'memory-store.c', name_prefix: 'drover-', dependencies: drover_dep)

foreach name : ['failures', 'random-restart', 'reload', 'restore']
  test_specs += {
    'name': 'route-' + name,
    'sources': files(name + '.c', 'store-fixture.c'),
    'dependencies': route_fixture_dep,
    'c_args': '-DPLUGIN_DIRECTORY="@0@"'.format(meson.current_build_dir()),
  }
endforeach
