core_sources += files(
  'catalog.c',
  'context-describe.c',
  'context-lifecycle.c',
  'context-load.c',
  'context-management.c',
  'context-reload.c',
  'context-run.c',
  'context-status.c',
  'context-store.c',
  'context.c',
  'management.c',
  'route-builder.c',
)
core_headers += files(
  public / 'context/drover-catalog.h',
  public / 'context/drover-context-store.h',
  public / 'context/drover-context.h',
  public / 'context/drover-management.h',
  public / 'context/drover-route-builder.h',
)
subdir('loader')
subdir('monitor')
subdir('options')
subdir('reload')
