core_sources += files(
  'part-iterator.c',
  'scanner.c',
  'tokenize.c',
  'xml-tags.c',
)
