# The fault injection replaces close (), as ThreadSanitizer's shim does.
foreach name : ['file', 'file-systems'] + (get_option('b_sanitize') == 'thread' ? [] : ['file-faults'])
  test_specs += {'name': 'component-' + name, 'sources': files(name + '.c'), 'dependencies': route_fixture_dep}
endforeach
