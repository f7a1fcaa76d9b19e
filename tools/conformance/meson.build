# The project's own tests share the support code, and run the same test cases on the built-in factories.
conformance_include = include_directories('.', 'pool')
pool_support_sources = files('pool/pool-support.c')
pool_conformance_sources = files(
  'pool/accounting.c',
  'pool/conformance.c',
  'pool/failure-report.c',
  'pool/faults.c',
  'pool/futures.c',
  'pool/locals.c',
  'pool/options.c',
  'pool/policies.c',
  'pool/shutdown.c',
  'pool/sizes.c',
  'pool/stress.c',
  'pool/tasks.c',
  'pool/timers.c',
)

conformance_dep = declare_dependency(
  sources: [files('component.c', 'interceptor.c', 'main.c', 'strategy.c'), pool_support_sources, pool_conformance_sources],
  include_directories: conformance_include,
  compile_args: '-DTEST_POOL_DIRECTORY=NULL',
  dependencies: [drover_dep, threads_dep, dependency('dl'), sanitizer_dep],
)
