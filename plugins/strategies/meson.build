plugin_specs += {'name': 'strategy-delayed', 'sources': files('delayed/delayed-strategy.c')}
