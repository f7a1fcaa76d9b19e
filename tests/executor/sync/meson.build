foreach name : ['await', 'blocking', 'channel', 'mutex']
  test_specs += {'name': 'sync-' + name, 'sources': files(name + '.c')}
endforeach
