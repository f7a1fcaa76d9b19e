foreach name : ['continuation', 'combinator', 'shutdown', 'task-group']
  test_specs += {'name': 'compose-' + name, 'sources': files(name + '.c')}
endforeach

if get_option('b_sanitize') == 'none' and find_program('spin', required: false).found()
  foreach model : ['continuation', 'task-group']
    test('model-' + model, find_program('../models/check.sh'), args: files('../models' / model + '.pml'),
      protocol: 'tap', suite: ['executor', 'slow'], timeout: 300)
  endforeach
endif
