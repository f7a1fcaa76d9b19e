foreach name : ['aggregate', 'engine', 'exchange', 'overload', 'parallel', 'random-stop', 'steps']
  test_specs += {'name': 'route-' + name, 'sources': files(name + '.c'), 'dependencies': route_fixture_dep}
endforeach

# The library does not export the tuner, so its test compiles the source.
test_specs += {
  'name': 'route-split-tuner',
  'sources': files('split-tuner.c', '../../libcore/route/steps/split-tuner.c'),
  'dependencies': declare_dependency(include_directories: include_directories('../../libcore')),
}
