test_specs += {'name': 'component-seda', 'sources': files('seda.c'), 'dependencies': route_fixture_dep}
test_specs += {
  'name': 'component-seda-deadlock',
  'sources': files('seda-deadlock.c'),
  'dependencies': route_fixture_dep,
}
