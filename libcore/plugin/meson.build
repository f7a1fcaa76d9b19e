core_sources += files(
  'plugin-loader.c',
  'plugin.c',
)
core_headers += files(
  public / 'plugin/drover-plugin.h',
  public / 'plugin/drover-plugin-loader.h',
)
