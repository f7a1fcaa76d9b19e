foreach name : ['services', 'shutdown', 'controller', 'deadline']
  test_specs += {'name': 'lifecycle-' + name, 'sources': files(name + '.c'), 'dependencies': route_fixture_dep}
endforeach
