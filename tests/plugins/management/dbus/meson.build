test_specs += {'name': 'dbus', 'sources': files('dbus.c', 'test-service.c')}
