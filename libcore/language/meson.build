core_sources += files(
  'convert.c',
  'expression.c',
  'language-plugin.c',
  'language.c',
)
core_headers += files(
  public / 'language/drover-expression.h',
  public / 'language/drover-language.h',
)
subdir('simple')
subdir('tokenize')
