test_specs += {'name': 'config-parsing', 'sources': files('parsing.c'), 'dependencies': route_fixture_dep}
