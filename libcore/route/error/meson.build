core_sources += files(
  'error-handler.c',
  'exception-matcher.c',
  'exception-policy.c',
  'redelivery-delays.c',
  'redelivery-policy.c',
)
