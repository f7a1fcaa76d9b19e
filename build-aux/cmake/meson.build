# The CMake package. Meson's cmake module is not used, because it would make CMake a build dependency.
fs = import('fs')
cmake_directory = get_option('libdir') / 'cmake' / 'Drover'

plugin_declarations = []
foreach static_plugin : static_plugins
  plugin_declarations += '_drover_add_plugin(@0@ "@1@" "@2@")'.format(static_plugin['name'],
    ';'.join(static_plugin['modules']), ';'.join(static_plugin['link_flags']))
endforeach

cmake_settings = {
  'API_NAME': api_name,
  'COMPILE_OPTIONS': ';'.join(stack_probes),
  'PLUGINS': '\n'.join(plugin_declarations),
  'POINTER_SIZE': cc.sizeof('void *'),
  'VERSION': meson.project_version(),
}
foreach directory : ['bindir', 'includedir', 'libdir']
  cmake_settings += {
    directory.to_upper(): fs.relative_to(get_option('prefix') / get_option(directory), get_option('prefix') / cmake_directory),
  }
endforeach

foreach name : ['DroverConfig.cmake', 'DroverConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: cmake_settings, install_dir: cmake_directory)
endforeach
