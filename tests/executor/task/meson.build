test_specs += {'name': 'task-options', 'sources': files('options.c'), 'dependencies': pool_support_dep}

# An instrumented program on the library as it is installed.
if get_option('b_sanitize') == 'none' and cc.has_link_argument('-fsanitize=thread')
  test_specs += {
    'name': 'task-thread-sanitizer',
    'sources': files('thread-sanitizer.c'),
    'c_args': '-DSUPPRESSION_FILE="@0@"'.format(tsan_suppressions),
    'dependencies': declare_dependency(compile_args: '-fsanitize=thread', link_args: '-fsanitize=thread'),
  }
endif
