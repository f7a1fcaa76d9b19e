pool_support_dep = declare_dependency(
  sources: pool_support_sources,
  compile_args: '-DTEST_POOL_DIRECTORY="@0@"'.format(meson.project_build_root() / 'tests/plugins/pools'),
)

test_specs += [
  {'name': 'executor-manager', 'sources': files('manager.c'), 'dependencies': pool_support_dep},
  {'name': 'executor-extension', 'sources': files('extension.c'), 'dependencies': pool_support_dep},
  {
    'name': 'executor-internals',
    'sources': files('internals.c', '../../libcore/base/platform.c', '../../libcore/executor/scheduled/timer-heap.c'),
    'dependencies': declare_dependency(include_directories: include_directories('../../libcore')),
  },
  {
    'name': 'executor-slab',
    'sources': files('slab.c', '../../libcore/base/platform.c', '../../libcore/executor/future/slab.c'),
    'dependencies': declare_dependency(include_directories: include_directories('../../libcore')),
  },
  {
    'name': 'executor-runner-guard',
    'sources': files('runner-guard.c'),
    'dependencies': dependency('libffi'),
  },
]

if get_option('b_sanitize') == 'none' and find_program('spin', required: false).found()
  foreach model : ['admission', 'deque', 'fork-join', 'parking', 'queue', 'slots']
    test('model-' + model, find_program('models/check.sh'), args: files('models' / model + '.pml'), protocol: 'tap',
      suite: ['executor', 'slow'], timeout: 300)
  endforeach
endif

# Each C block of these pages is a whole program.
foreach page : ['from-gthreadpool', 'pools', 'tasks']
  source = files('../../docs' / page + '.md')
  foreach index : range(run_command('grep', '-c', '^```c$', source, check: true).stdout().strip().to_int())
    name = 'sample-@0@-@1@'.format(page, index)
    sample = custom_target(name + '.c',
      input: source,
      output: name + '.c',
      command: ['awk', '/^```/ { inside = $0 == "```c" && blocks++ == @0@; next } inside'.format(index), '@INPUT@'],
      capture: true,
    )
    test(name, executable(name, sample, dependencies: test_dep), args: ['one', 'two', 'three'], depends: plugins, suite: 'docs')
  endforeach
endforeach

subdir('runner')
