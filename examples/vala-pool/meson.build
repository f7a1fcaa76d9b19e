project('drover-pool-stack', 'c', 'vala',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['buildtype=debugoptimized', 'c_std=gnu11'],
)

drover_dep = dependency('drover-1.0')

# Drover finds a plugin by the name of its file.
plugin = shared_module('drover-pool-stack', 'stack-pool.vala',
  name_prefix: '',
  vala_args: ['--fatal-warnings', '--vapidir', drover_dep.get_variable('vapidir')],
  # The C that valac generates has warnings that its author cannot fix.
  c_args: '-w',
  dependencies: drover_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: drover_dep.get_variable('plugindir'),
)

test('conformance', find_program(drover_dep.get_variable('command')), args: ['plugin', 'test', plugin],
  protocol: 'tap', timeout: 0)
