math_dep = cc.find_library('m', required: false)
pool_fifo_sources = files('common/fifo.c')
priority_queue_sources = files('priority/priority-queue.c')
adaptive_controller_sources = files('adaptive/delay-controller.c', 'adaptive/size-controller.c')

plugin_specs += [
  {'name': 'pool-platform', 'sources': [files('platform/platform.c'), pool_fifo_sources]},
  {'name': 'pool-fixed', 'sources': [files('fixed/fixed.c'), pool_fifo_sources]},
  {
    'name': 'pool-work-stealing',
    'sources': [files('work-stealing/stealing-queue.c', 'work-stealing/work-stealing.c'), pool_fifo_sources],
  },
  {
    'name': 'pool-priority',
    'sources': [files('priority/priority-runner.c', 'priority/priority.c'), priority_queue_sources, pool_fifo_sources],
  },
  {
    'name': 'pool-adaptive',
    'sources': [
      files('adaptive/adaptive-runner.c', 'adaptive/adaptive.c', 'adaptive/metered-queue.c'),
      adaptive_controller_sources,
      pool_fifo_sources,
    ],
    'dependencies': math_dep,
  },
]
subdir('virtual')
