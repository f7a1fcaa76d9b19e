/* The plugin's entry point. It exports a context on a private socket and, if the `bus` option is set, also on the
 * session or system bus. session.h describes the threads. */

#include "client.h"

#define DROVER_TYPE_DBUS_MANAGEMENT (drover_dbus_management_get_type ())
G_DECLARE_FINAL_TYPE (DroverDbusManagement, drover_dbus_management, DROVER, DBUS_MANAGEMENT, GObject)

struct _DroverDbusManagement
{
  GObject parent_instance;
  GBusType bus;
  Session *session;
};

static gboolean
start_management (DroverManagement *management, DroverContext *context, GError **error)
{
  DroverDbusManagement *self = DROVER_DBUS_MANAGEMENT (management);
  Session *session = session_new (context);
  g_autoptr (GError) local_error = NULL;

  if (self->bus != G_BUS_TYPE_NONE && !client_connect_to_bus (session, self->bus, &local_error))
    {
      g_dbus_error_strip_remote_error (local_error);
      g_set_error (error, local_error->domain, local_error->code, "cannot connect to the %s bus: %s",
                   self->bus == G_BUS_TYPE_SESSION ? "session" : "system", local_error->message);
      session_free (session);
      return FALSE;
    }

  /* The socket is on by default and was not requested, so a failure to listen is not fatal. */
  session->listener = listener_new (session, &local_error);
  if (session->listener == NULL)
    drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN,
                "drover ps, ctl and top cannot reach this process (%s); set DROVER_RUNTIME_DIR to another directory",
                local_error->message);

  self->session = session;
  return TRUE;
}

static void
stop_management (DroverManagement *management)
{
  g_clear_pointer (&DROVER_DBUS_MANAGEMENT (management)->session, session_free);
}

static void
management_init (DroverManagementInterface *iface)
{
  iface->start = start_management;
  iface->stop = stop_management;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverDbusManagement, drover_dbus_management, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_MANAGEMENT, management_init))

static void
drover_dbus_management_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_value_set_enum (value, DROVER_DBUS_MANAGEMENT (object)->bus);
}

static void
drover_dbus_management_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  DROVER_DBUS_MANAGEMENT (object)->bus = g_value_get_enum (value);
}

static void
drover_dbus_management_class_init (DroverDbusManagementClass *klass)
{
  static const GEnumValue buses[] = {
    { G_BUS_TYPE_NONE, "none", "none" },
    { G_BUS_TYPE_SESSION, "session", "session" },
    { G_BUS_TYPE_SYSTEM, "system", "system" },
    { 0 },
  };
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->get_property = drover_dbus_management_get_property;
  object_class->set_property = drover_dbus_management_set_property;
  g_object_class_install_property (object_class, 1,
                                   g_param_spec_enum ("bus", NULL,
                                                      "The message bus to also connect to, as org.drover.NAME",
                                                      g_enum_register_static ("DroverDbusBus", buses), G_BUS_TYPE_NONE,
                                                      G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS));
}

static void
drover_dbus_management_init (DroverDbusManagement *self)
{
}

DROVER_DEFINE_PLUGIN (MANAGEMENT, "dbus",
                      "Serves drover ps, ctl, top and other D-Bus clients; enabled by default in drover run",
                      drover_dbus_management_get_type)
