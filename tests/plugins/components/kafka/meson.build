if rdkafka_dep.found()
  test_specs += {'name': 'kafka-delivery', 'sources': files('kafka-delivery.c'), 'dependencies': rdkafka_dep}
  test_specs += {
    'name': 'kafka-partition',
    'sources': files('kafka-partition.c') + kafka_partition_sources,
    'dependencies': rdkafka_dep,
  }
endif
