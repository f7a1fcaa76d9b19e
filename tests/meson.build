test_dep = declare_dependency(
  include_directories: [include_directories('support'), conformance_include],
  dependencies: [drover_dep, threads_dep, sanitizer_dep],
)

route_fixture_dep = declare_dependency(
  link_with: static_library('test-routes', 'support/route-fixture.c', dependencies: test_dep),
)

test_environment = {
  'G_DEBUG': 'gc-friendly',
  'G_SLICE': 'always-malloc',
  'GIO_USE_VFS': 'local',
  'XDG_STATE_HOME': meson.current_build_dir() / 'state',
  'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
  'TSAN_OPTIONS': 'halt_on_error=1:die_after_fork=0',
}

# Each directory adds {'name': …, 'sources': files(…)} to test_specs and, if it needs them, 'dependencies', 'c_args' and
# 'one_core_too'. A test is a GLib test program, built as tests/test-NAME. Its suite is its top directory's name.
test_directories = [
  'base',
  'config',
  'plugin',
  'executor',
  'executor/compose',
  'executor/parallel',
  'executor/sync',
  'executor/task',
  'lifecycle',
  'message',
  'route',
  'route/store',
  'context',
  'plugins/pools',
  'plugins/pools/virtual',
  'plugins/components',
  'plugins/management/dbus',
  'plugins/stores',
  'examples/echo-server',
  'fuzz',
]

# These are also in the suite 'slow', which `./dev test --quick` excludes.
slow_tests = ['pool-conformance-one-core']

all_test_specs = []
foreach directory : test_directories
  test_specs = []
  subdir(directory)
  foreach spec : test_specs
    all_test_specs += spec + {'suite': directory.split('/')[0]}
  endforeach
endforeach

foreach spec : all_test_specs
  program = executable('test-' + spec['name'], spec['sources'],
    c_args: spec.get('c_args', []),
    dependencies: [test_dep, spec.get('dependencies', [])],
  )
  commands = {spec['name']: [program, []]}
  # One core gives other interleavings, which matter less to AddressSanitizer than the minutes that they take.
  if spec.get('one_core_too', false) and not get_option('b_sanitize').contains('address')
    commands += {spec['name'] + '-one-core': [find_program('support/on-one-core.sh'), program]}
  endif
  foreach name, command : commands
    test(name, command[0], args: command[1], suite: [spec['suite'], name in slow_tests ? 'slow' : []],
      protocol: 'tap', env: test_environment, depends: plugins, timeout: 1800)
  endforeach
endforeach

if get_option('b_sanitize') == 'none'
  subdir('bench')
  subdir('bindings')
endif
