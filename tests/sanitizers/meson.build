# The dependency of every executable in a sanitizer build. shim.h explains how GLib's locks are annotated.
sanitizer_dep = declare_dependency()

if get_option('b_sanitize') != 'none'
  shim_sources = files('defaults.c')
  if get_option('b_sanitize') == 'thread'
    shim_sources += files('shim-c11-threads.c', 'shim-descriptors.c', 'shim-locks.c', 'shim-main-context.c',
      'shim-posix-locks.c', 'shim-queues.c', 'shim-references.c')
  endif
  sanitizer_dep = declare_dependency(
    link_whole: static_library('sanitizer-shim', shim_sources, c_args: '-fno-sanitize=all', dependencies: gio_dep),
    # Export the shim's functions, so that plugins and GLib's libraries resolve to them first.
    link_args: '-rdynamic',
    dependencies: [gio_dep, dependency('dl')],
  )
endif

if get_option('b_sanitize') == 'thread' and get_option('tests')
  test('sanitizer-shim', executable('test-shim', 'test-shim.c', dependencies: sanitizer_dep), protocol: 'tap', suite: 'sanitizers')
endif
