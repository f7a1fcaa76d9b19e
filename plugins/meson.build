# Each subdirectory adds {'name': 'KIND-NAME', 'sources': files(…)} to plugin_specs and, if it needs them,
# 'dependencies', 'c_args', 'cpp_args', 'override_options' and 'others': the additional KIND-NAMEs of its descriptor.
# They are all built here, so that one build directory holds every plugin.
plugin_specs = []
xml_dep = dependency('libxml-2.0', required: get_option('xml'), include_type: 'system')
safe_xml_sources = files('common/xml/safe-xml.c')
header_filter_sources = files('common/header-filter.c')
microhttpd_dep = dependency('libmicrohttpd', version: '>= 0.9.75', required: get_option('http_server'), include_type: 'system')
listening_socket_sources = files('common/io/listening-socket.c')
http_listener_sources = listening_socket_sources + files(
  'common/http/http-half-close.c',
  'common/http/http-listener.c',
  'common/http/http-request.c',
  'common/http/http-socket.c',
  'common/http/http-tls-handshake.c',
)
http_message_sources = [header_filter_sources, files('common/http/http-charset.c', 'common/http/http-message.c')]
io_loop_sources = files('common/io/io-loop.c', 'common/io/io-socket.c')
instances_sources = files('common/instances.c')
subdir('components')
subdir('formats')
subdir('languages')
subdir('management')
subdir('pools')
subdir('stores')
subdir('strategies')

# A plugin's static library reuses its object files. They are linked into one, in which only the renamed descriptor is
# global, so that plugins which share a source file or a function name can be linked into one program.
prelink_command = [
  cc.cmd_array(), '-r', '-nostdlib', '-Wl,--force-group-allocation',
  get_option('b_lto') ? cc.get_supported_link_arguments('-flinker-output=nolto-rel') : [],
]
objcopy = find_program('objcopy')
static_plugins = []

plugins = []
foreach spec : plugin_specs
  plugin = shared_module(spec['name'], spec['sources'],
    name_prefix: 'drover-',
    c_args: spec.get('c_args', []),
    cpp_args: spec.get('cpp_args', []),
    override_options: spec.get('override_options', []),
    dependencies: [drover_dep, spec.get('dependencies', [])],
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
    install: true,
    install_dir: plugin_dir,
  )
  plugins += plugin

  symbol = 'drover_static_plugin_' + spec['name'].underscorify()
  prelinked_object = custom_target(input: plugin.extract_all_objects(recursive: false),
    output: spec['name'] + '-prelinked.o',
    command: [prelink_command, '-o', '@OUTPUT@', '@INPUT@'],
  )
  static_object = custom_target(input: prelinked_object,
    output: spec['name'] + '-static.o',
    command: [objcopy, '--redefine-sym=drover_plugin_descriptor=' + symbol, '--keep-global-symbol=' + symbol, '@INPUT@',
      '@OUTPUT@'],
  )
  static_name = '@0@-@1@'.format(api_name, spec['name'])
  static_library(static_name, static_object, install: true)

  required_modules = []
  link_flags = 'cpp_args' in spec ? ['-lstdc++'] : []
  foreach dep : [spec.get('dependencies', [])].flatten()
    if dep.found() and dep.type_name() == 'pkgconfig'
      required_modules += dep.name()
    elif dep.found() and dep.type_name() == 'library' and dep.name() != 'm'
      link_flags += '-l:lib@0@.a'.format(dep.name())
    endif
  endforeach
  link_flags += '-lm'
  pkgconfig.generate(
    name: static_name,
    description: 'The plugin @0@ of Drover, for static linking'.format(spec['name']),
    libraries: ['-L${libdir}', '-l' + static_name, link_flags],
    requires: [api_name + '-static', required_modules],
  )
  static_plugins += {'name': spec['name'], 'modules': required_modules, 'link_flags': link_flags}

  foreach other : spec.get('others', [])
    link = 'drover-@0@.so'.format(other)
    target = 'drover-@0@.so'.format(spec['name'])
    plugins += custom_target(output: link, command: ['ln', '-sfn', target, '@OUTPUT@'], depends: plugins[-1],
      build_by_default: true)
    install_symlink(link, pointing_to: target, install_dir: plugin_dir)
  endforeach
endforeach
