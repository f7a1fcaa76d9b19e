templates = gnome.compile_resources('templates', 'templates.gresource.xml')

# Each template is a complete plugin named "template". These targets give the linters their compiler flags. The pool
# template is built by tests/plugins/pools.
foreach kind : ['component', 'processor', 'strategy']
  shared_module(kind + '-template', kind + '.c', name_prefix: 'drover-', dependencies: drover_dep,
    build_by_default: false)
endforeach
