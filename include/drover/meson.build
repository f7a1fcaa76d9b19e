version_parts = meson.project_version().split('.')
version_header = configure_file(
  input: 'drover-version.h.in',
  output: 'drover-version.h',
  configuration: {
    'VERSION': meson.project_version(),
    'MAJOR': version_parts[0],
    'MINOR': version_parts[1],
    'MICRO': version_parts[2],
  },
  install_dir: header_dir,
)

enums = gnome.mkenums_simple('drover-enums',
  sources: core_headers,
  decorator: 'DROVER_API',
  header_prefix: '#include <drover/drover-macros.h>',
  install_header: true,
  install_dir: header_dir,
)

install_subdir('.', install_dir: header_dir, strip_directory: true, exclude_files: ['drover-version.h.in', 'meson.build'])
