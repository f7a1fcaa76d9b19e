test_specs += {'name': 'error', 'sources': files('error.c')}
