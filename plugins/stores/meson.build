sqlite_dep = dependency('sqlite3', version: '>= 3.40', required: get_option('sqlite'), include_type: 'system')
zlib_dep = dependency('zlib', required: get_option('sqlite'), include_type: 'system')
if sqlite_dep.found() and zlib_dep.found()
  plugin_specs += {
    'name': 'store-sqlite',
    'sources': files('sqlite/database.c', 'sqlite/id-range.c', 'sqlite/owner-lock.c', 'sqlite/schema.c', 'sqlite/space.c', 'sqlite/sqlite-store.c'),
    'dependencies': [sqlite_dep, zlib_dep],
  }
endif
