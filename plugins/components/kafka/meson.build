rdkafka_dep = dependency('rdkafka', version: '>= 2.0', required: get_option('kafka'), include_type: 'system')
kafka_partition_sources = files('partition.c')

if rdkafka_dep.found()
  plugin_specs += {
    'name': 'component-kafka',
    'sources': header_filter_sources + kafka_partition_sources + files(
      'backlog.c',
      'client.c',
      'consumer.c',
      'default-group.c',
      'delivery.c',
      'fetch-limiter.c',
      'kafka-endpoint.c',
      'kafka-options.c',
      'member.c',
      'member-fetch.c',
      'member-group.c',
      'member-records.c',
      'producer.c',
      'producers.c',
      'record.c',
      'security.c',
      'settings.c',
    ),
    'dependencies': [rdkafka_dep, threads_dep],
  }
endif
