/* The contract between the dbus plugin and its clients: socket locations, object paths and interface names. */

#pragma once

#include <gio/gio.h>

#define SOCKET_SUFFIX ".socket"

#define ROOT_PATH "/org/drover"
#define CONTEXT_PATH ROOT_PATH "/context"
#define SHUTDOWN_PATH ROOT_PATH "/shutdown"
#define POOLS_PATH ROOT_PATH "/threadpools"
#define ROUTES_PATH ROOT_PATH "/routes"
#define FACTORIES_PATH ROOT_PATH "/factories"

#define CONTEXT_INTERFACE "org.drover.Context"
#define SHUTDOWN_INTERFACE "org.drover.ShutdownStrategy"
#define POOL_INTERFACE "org.drover.ThreadPool"
#define ROUTE_INTERFACE "org.drover.Route"
#define FACTORY_INTERFACE "org.drover.ThreadPoolFactory"
#define MANAGER_INTERFACE "org.freedesktop.DBus.ObjectManager"
#define PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"

GStrv instances_list_directories (void);
gboolean instances_check_directory (const char *directory, GError **error);
guint instances_parse_pid (const char *file_name);
void instances_remove_stale_socket (const char *path);
void instances_register_errors (void);
char *instances_to_member_name (const char *name);
gboolean instances_is_member_name (const char *member, const char *name);
