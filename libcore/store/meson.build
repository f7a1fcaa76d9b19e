core_sources += files(
  'content-reader.c',
  'content-writer.c',
  'lazy-store.c',
  'state-directory.c',
  'store-scope.c',
  'store.c',
  'stored-message.c',
)
core_headers += files(
  public / 'store/drover-lazy-store.h',
  public / 'store/drover-store-scope.h',
  public / 'store/drover-store.h',
  public / 'store/drover-stored-message.h',
)
