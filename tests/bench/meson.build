# The C and C++ benchmark targets. launcher.py builds the Java, Go and Rust baselines, and skips a program that is not built.
bench_dep = declare_dependency(
  link_with: static_library('bench', 'targets/bench.c', 'targets/parallel.c', 'targets/pool.c', 'targets/priority.c',
    dependencies: gio_dep, include_directories: public_include),
  include_directories: include_directories('targets'),
  # Otherwise the same loop runs at different speeds in different programs.
  compile_args: '-falign-loops=64',
  dependencies: [gio_dep, threads_dep],
)

bench_programs = [
  executable('drover-pool', 'targets/drover-pool.c', dependencies: [bench_dep, drover_dep]),
  executable('drover-parallel', 'targets/drover-parallel.c', dependencies: [bench_dep, drover_dep]),
  executable('drover-priority', 'targets/drover-priority.c', dependencies: [bench_dep, drover_dep]),
  executable('drover-sizing', 'targets/drover-sizing.c', dependencies: [bench_dep, drover_dep]),
  executable('drover-virtual', 'targets/drover-virtual.c', dependencies: [bench_dep, drover_dep]),
  executable('drover-stop', 'targets/drover-stop.c', dependencies: [bench_dep, drover_dep]),
  executable('echo-load', 'targets/echo-load.c', dependencies: gio_dep),
  executable('http-load', 'targets/http-load.c', dependencies: gio_dep),
  executable('gthreadpool', 'baselines/gthreadpool.c', dependencies: bench_dep),
  executable('gthreadpool-sorted', 'baselines/gthreadpool-sorted.c', dependencies: bench_dep),
]

libuv_dep = dependency('libuv', required: false)
if libuv_dep.found()
  bench_programs += executable('libuv', 'baselines/libuv.c', dependencies: [bench_dep, libuv_dep])
endif

openmp_dep = dependency('openmp', required: false)
if openmp_dep.found()
  bench_programs += executable('openmp', 'baselines/openmp.c', dependencies: [bench_dep, openmp_dep])
endif

if add_languages('cpp', required: false, native: false)
  tbb_dep = dependency('tbb', version: '>= 2021', required: false)
  if tbb_dep.found()
    bench_programs += executable('tbb', 'baselines/tbb.cpp', dependencies: [bench_dep, tbb_dep])
    bench_programs += executable('tbb-parallel', 'baselines/tbb-parallel.cpp', dependencies: [bench_dep, tbb_dep])
  endif
endif

test('bench-harness', find_program('test_harness.py'), suite: 'bench')
test('bench-smoke', find_program('bench.py'), args: [meson.project_build_root(), '--smoke'],
  depends: [bench_programs, plugins], suite: ['bench', 'slow'], timeout: 900)
