project('drover', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.13',
  default_options: ['buildtype=debugoptimized', 'c_std=gnu23', 'cpp_std=gnu++23', 'warning_level=2'],
)

api_version = '1.0'
api_name = 'drover-' + api_version

gnome = import('gnome')
pkgconfig = import('pkgconfig')
cc = meson.get_compiler('c')

# Clang is for the fuzzers.
minimum_compiler_versions = {'gcc': '16', 'clang': '22'}
if not cc.version().version_compare('>= ' + minimum_compiler_versions.get(cc.get_id(), '0'))
  error('@0@ @1@ is too old: Drover requires C23 on GCC 16. Put it first in PATH, or set CC and CXX.'.format(cc.get_id(), cc.version()))
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DG_LOG_DOMAIN="Drover"',
  '-DG_LOG_USE_STRUCTURED',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  cc.get_supported_arguments(
    '-Wno-unused-parameter', '-Wno-missing-field-initializers',
    '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wshadow', '-Wformat=2', '-Wvla', '-Wwrite-strings',
    '-fno-plt', '-fno-semantic-interposition',
    # Without it, a prefetch for writing on x86 only fetches for reading.
    '-mprfchw',
  ),
  # Clang reports a variable that exists only for its cleanup attribute as unused.
  cc.get_id() == 'clang' ? ['-Wno-unused-variable'] : [],
  get_option('optimization') in ['0', 'g'] ? [] : ['-DG_DISABLE_CAST_CHECKS'],
  language: 'c',
)

# Some linkers default to DT_RPATH, which overrides LD_LIBRARY_PATH, and slows start-up because the dynamic loader also
# searches it for every indirect dependency.
add_project_link_arguments('-Wl,--enable-new-dtags', language: ['c', 'cpp'])

gio_dep = dependency('gio-2.0', version: '>= 2.74')
threads_dep = dependency('threads')

# The library looks for plugins in this directory beside itself, installed or not.
plugin_dir = get_option('libdir') / api_name
header_dir = get_option('includedir') / api_name / 'drover'
public = meson.current_source_dir() / 'include' / 'drover'
public_include = include_directories('include')

# Each layer names its own sources and public headers; build-aux/check_layers.py reads the headers' layers there.
core_sources = []
core_headers = []
foreach layer : ['base', 'config', 'plugin', 'executor', 'lifecycle', 'message', 'store', 'language', 'route', 'context']
  subdir('libcore' / layer)
endforeach

subdir('tests/sanitizers')
subdir('include/drover')
subdir('libcore')
subdir('plugins')
subdir('build-aux/cmake')
subdir('tools')

# What `./dev exec` builds before it runs a command in Meson's development environment.
devenv_targets = [libdrover, plugins, plugin_directory_link]
if json_dep.found()
  devenv_targets += [drover_command, conformance_program, top_program]
endif
subdir('bindings')
alias_target('devenv-prerequisites', devenv_targets)

if get_option('examples')
  subdir('examples')
endif
if get_option('tests')
  subdir('tests')
endif
