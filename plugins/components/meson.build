foreach name : ['controlbus', 'direct', 'log', 'mock', 'scheduler', 'timer']
  plugin_specs += {'name': 'component-' + name, 'sources': files(name / name + '-endpoint.c')}
endforeach

foreach name : ['amqp', 'file', 'http-client', 'http-server', 'kafka', 'seda', 'tcp']
  subdir(name)
endforeach
