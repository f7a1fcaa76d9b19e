plugin_specs += {
  'name': 'management-dbus',
  'sources': instances_sources + files(
    'attribute.c', 'bus.c', 'client.c', 'computed-properties.c', 'configure.c', 'dbus-management.c', 'flow-control.c',
    'listener.c', 'main-context-call.c', 'methods.c', 'node.c', 'objects.c', 'session.c', 'tree.c', 'watch.c',
  ),
}
