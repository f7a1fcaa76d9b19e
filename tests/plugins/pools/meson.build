# The template of `drover plugin new pool` is also the minimal factory, so it is tested with the others.
plugins += shared_module('pool-template', meson.project_source_root() / 'tools/templates/pool.c',
  name_prefix: 'drover-', dependencies: drover_dep)

test_specs += {
  'name': 'pool-conformance',
  'sources': [files('factories.c'), pool_conformance_sources],
  'dependencies': [pool_support_dep, dependency('dl')],
  'one_core_too': true,
}

test_specs += [
  {'name': 'priority-queue', 'sources': [files('priority/priority-queue.c'), priority_queue_sources]},
  {'name': 'priority-pool', 'sources': files('priority/priority-pool.c'), 'dependencies': pool_support_dep},
  {'name': 'adaptive-pool', 'sources': files('adaptive/adaptive-pool.c'), 'dependencies': pool_support_dep},
]
foreach name : ['delay-controller', 'size-controller']
  test_specs += {
    'name': 'adaptive-' + name,
    'sources': [files('adaptive' / name + '.c'), adaptive_controller_sources],
    'dependencies': math_dep,
  }
endforeach
