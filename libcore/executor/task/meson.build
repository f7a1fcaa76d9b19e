core_sources += files(
  'task-info.c',
  'task-local.c',
  'task-options.c',
)
core_headers += files(
  public / 'executor/drover-task-info.h',
  public / 'executor/drover-task-local.h',
  public / 'executor/drover-task-options.h',
)

tsan_suppressions = meson.current_source_dir() / 'tsan.supp'
install_data('tsan.supp', install_dir: get_option('datadir') / api_name)
