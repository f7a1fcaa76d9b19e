libdrover = shared_library(api_name, core_sources, enums, 'plugin/plugin-directory-shared.c',
  include_directories: [public_include, include_directories('.', '../include/drover')],
  c_args: '-DPLUGIN_DIRECTORY_NAME="@0@"'.format(api_name),
  # Its threads and types outlive any dlclose ().
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  dependencies: [gio_dep, threads_dep, dependency('dl')],
  gnu_symbol_visibility: 'hidden',
  version: '1.0.0',
  install: true,
)

# It reuses the shared library's object files.
libdrover_static = static_library(api_name, 'plugin/plugin-directory-static.c', enums[1],
  objects: libdrover.extract_objects(core_sources, enums[0]),
  include_directories: public_include,
  dependencies: gio_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
)

# Without probes, a large frame on a virtual thread's stack could step over the guard.
stack_probes = cc.get_supported_arguments('-fstack-clash-protection')

drover_dep = declare_dependency(
  link_with: libdrover,
  sources: enums[1],
  include_directories: public_include,
  compile_args: stack_probes,
  dependencies: gio_dep,
  variables: {'plugindir': get_option('prefix') / plugin_dir},
)
meson.override_dependency(api_name, drover_dep)

pkgconfig.generate(libdrover,
  name: 'Drover',
  filebase: api_name,
  description: 'Bounded, visible thread pools and a shutdown that loses nothing',
  subdirs: api_name,
  requires: 'gio-2.0',
  extra_cflags: stack_probes,
  variables: {
    'plugindir': '${libdir}' / api_name,
    'command': '${prefix}' / get_option('bindir') / 'drover',
    'vapidir': '${prefix}' / get_option('datadir') / 'vala' / 'vapi',
  },
)

# The path selects the archive, where -l would select the shared library.
pkgconfig.generate(
  name: 'Drover (static)',
  filebase: api_name + '-static',
  description: 'The static library, for a program that registers its plugins in code',
  libraries: ['${libdir}' / 'lib@0@.a'.format(api_name), '-pthread'],
  subdirs: api_name,
  requires: 'gio-2.0',
  extra_cflags: stack_probes,
)

# The library looks for plugins in a directory beside itself. This link provides that directory in the build tree.
plugin_directory_link = custom_target('plugin-directory-link',
  output: api_name + '.stamp',
  command: ['ln', '-sfn', '../plugins', '@OUTDIR@' / api_name],
  capture: true,
  build_by_default: true,
)

has_gir = find_program('g-ir-scanner', required: get_option('introspection')).found()
if not has_gir and get_option('introspection').auto()
  warning('g-ir-scanner was not found, so the typelib and the Python, JavaScript, Lua and Vala bindings will not be',
    'built. Pass -Dintrospection=disabled if that is intended.')
endif

if has_gir
  gir = gnome.generate_gir(libdrover,
    sources: [core_sources, core_headers, enums, version_header],
    namespace: 'Drover',
    nsversion: api_version,
    header: 'drover/drover.h',
    export_packages: api_name,
    includes: 'Gio-2.0',
    include_directories: public_include,
    extra_args: ['--quiet', '--warn-all'],
    fatal_warnings: true,
    install: true,
  )
endif
