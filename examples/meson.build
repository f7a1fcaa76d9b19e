# Users build the examples with their own compilers, so the examples must not require C23.
example_options = ['c_std=gnu11']

foreach name : ['daemon', 'indexer', 'event-loop', 'resize']
  executable(name + '-example', name / name + '.c', dependencies: [drover_dep, sanitizer_dep],
    override_options: example_options)
endforeach
subdir('echo-server')
