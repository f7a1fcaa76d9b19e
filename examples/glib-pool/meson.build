project('drover-pool-glib', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['buildtype=debugoptimized', 'c_std=gnu11'],
)

drover_dep = dependency('drover-1.0')

# Drover finds a plugin by the name of its file.
plugin = shared_module('drover-pool-glib', 'glib.c',
  name_prefix: '',
  dependencies: drover_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: drover_dep.get_variable('plugindir'),
)

test('conformance', find_program(drover_dep.get_variable('command')),
  args: ['plugin', 'test', '--traits=external-threads', plugin],
  protocol: 'tap', timeout: 0)
