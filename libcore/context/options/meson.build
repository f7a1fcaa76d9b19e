core_sources += files(
  'component-options.c',
  'dispatch.c',
  'keys.c',
  'main-options.c',
  'management-options.c',
  'option-target.c',
  'profile-options.c',
)
