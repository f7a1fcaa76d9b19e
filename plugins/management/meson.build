# Each plugin's directory adds itself to plugin_specs.
subdir('metrics')
subdir('dbus')
