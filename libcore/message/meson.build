core_sources += files(
  'exception.c',
  'exchange.c',
  'header-map.c',
  'message.c',
  'outcome.c',
  'owned-values.c',
  'value-charset.c',
  'value-file.c',
  'value-limits.c',
  'value-message.c',
  'value.c',
  'variables.c',
)
core_headers += files(
  public / 'message/drover-exchange.h',
  public / 'message/drover-value-unstable.h',
  public / 'message/drover-value.h',
)
