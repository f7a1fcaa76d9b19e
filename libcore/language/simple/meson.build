core_sources += files(
  'accessors.c',
  'call-list.c',
  'call-replace.c',
  'call-text.c',
  'call.c',
  'comparison.c',
  'date.c',
  'function-parser.c',
  'predicate.c',
)
