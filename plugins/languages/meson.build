if xml_dep.found()
  plugin_specs += {
    'name': 'language-xpath',
    'sources': [files('xpath/xpath-language.c', 'xpath/xpath-numbers.c'), safe_xml_sources],
    'dependencies': xml_dep,
  }
endif

jsonpath_dep = dependency('simdjson', version: '>= 3.0', required: get_option('jsonpath'), include_type: 'system')
if jsonpath_dep.found() and add_languages('cpp', required: get_option('jsonpath'), native: false)
  plugin_specs += {
    'name': 'language-jsonpath',
    'sources': files('jsonpath/json.c', 'jsonpath/json-reader.cpp', 'jsonpath/jsonpath-language.c',
      'jsonpath/path-evaluator.c', 'jsonpath/path-parser.c'),
    'dependencies': jsonpath_dep,
    'cpp_args': ['-fno-exceptions', '-fno-rtti', '-DSIMDJSON_EXCEPTIONS=0', '-Wno-missing-field-initializers'],
    # Otherwise simdjson's assertions, and those that Meson enables in libstdc++, slow the parser down.
    'override_options': ['b_ndebug=true'],
  }
endif
