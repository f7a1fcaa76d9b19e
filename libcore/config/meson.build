core_sources += files(
  'format.c',
  'node.c',
  'option.c',
  'placeholders.c',
  'properties.c',
  'resource.c',
  'settings.c',
  'text.c',
  'uri.c',
)
core_headers += files(
  public / 'config/drover-format.h',
  public / 'config/drover-node.h',
  public / 'config/drover-option.h',
  public / 'config/drover-uri.h',
)
