test_specs += {
  'name': 'fuzz-replay',
  'sources': files('replay.c', 'targets.c'),
  'c_args': '-DSEEDS="@0@"'.format(meson.current_source_dir() / 'seeds'),
}

# Only ./dev fuzz links it, with Clang.
executable('fuzzer', 'fuzzer.c', 'targets.c',
  dependencies: test_dep,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false,
)
