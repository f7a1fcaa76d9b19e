# The example plugins are also projects of their own, which tests/install builds against an installation.
foreach name, source : {
  'pool-pinned': 'pinned-pool/pinned.c',
  'pool-glib': 'glib-pool/glib.c',
  'interceptor-tracing': 'tracing-interceptor/tracing.c',
}
  plugins += shared_module(name, meson.project_source_root() / 'examples' / source, name_prefix: 'drover-',
    dependencies: drover_dep, override_options: 'c_std=gnu11')
endforeach

foreach name : ['decorator', 'interceptor', 'task-queue', 'thread-attributes']
  test_specs += {
    'name': 'executor-' + name,
    'sources': [files(name + '.c'), pool_support_sources],
    'c_args': '-DTEST_POOL_DIRECTORY="@0@"'.format(meson.current_build_dir()),
  }
endforeach
