proton_dep = dependency('libqpid-proton', version: '>= 0.37', required: get_option('amqp'), include_type: 'system')
if proton_dep.found()
  plugin_specs += {
    'name': 'component-amqp',
    'others': ['component-activemq', 'component-jms'],
    'sources': header_filter_sources + io_loop_sources + files(
      'amqp-endpoint.c',
      'broker.c',
      'connection.c',
      'connections.c',
      'consumer.c',
      'jms-beans.c',
      'jms-import.c',
      'link.c',
      'message-names.c',
      'message-read.c',
      'message-validate.c',
      'message-write.c',
      'producer.c',
      'reply-receiver.c',
      'sender.c',
      'subscription.c',
      'transport.c',
    ),
    'dependencies': proton_dep,
  }
endif
