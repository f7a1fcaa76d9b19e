if sqlite_dep.found() and zlib_dep.found()
  test_specs += {'name': 'store-sqlite', 'sources': files('sqlite.c', 'store-support.c'), 'dependencies': sqlite_dep}
  test_specs += {
    'name': 'store-fixture',
    'sources': files('fixture.c', 'store-support.c'),
    'c_args': '-DFIXTURE_DIRECTORY="@0@"'.format(meson.current_source_dir()),
  }
endif
test_specs += {'name': 'store-content', 'sources': files('content.c', 'store-support.c')}
