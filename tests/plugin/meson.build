sample_plugins = []
foreach variant : ['good', 'undefined', 'newer', 'unresolved', 'failing', 'misnamed']
  sample_plugins += shared_module('pool-' + variant, 'sample.c',
    name_prefix: 'drover-',
    c_args: ['-DSAMPLE_NAME="@0@"'.format(variant), '-DSAMPLE_' + variant.to_upper()],
    dependencies: drover_dep,
  )
endforeach

test_specs += {
  'name': 'plugin-loader',
  'sources': files('plugin-loader.c'),
  'c_args': '-DSAMPLE_DIRECTORY="@0@"'.format(meson.current_build_dir()),
}
