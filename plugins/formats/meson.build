yaml_dep = dependency('yaml-0.1', required: get_option('yaml'))
if yaml_dep.found()
  plugin_specs += {'name': 'format-yaml', 'sources': files('yaml/yaml-format.c'), 'dependencies': yaml_dep}
endif
if xml_dep.found()
  plugin_specs += {
    'name': 'format-xml',
    'sources': [files('xml/xml-element.c', 'xml/xml-format.c'), safe_xml_sources],
    'dependencies': xml_dep,
  }
endif
