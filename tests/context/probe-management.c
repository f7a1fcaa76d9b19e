/* A management plugin that appends its starts and stops to the context's "event-log". With port 1, it fails to
 * start. */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (Probe, probe, TEST, PROBE, GObject)

struct _Probe
{
  GObject parent_instance;
  int port;
  GString *event_log;
};

static gboolean
start_probe (DroverManagement *management, DroverContext *context, GError **error)
{
  Probe *self = TEST_PROBE (management);

  self->event_log = g_object_get_data (G_OBJECT (context), "event-log");
  if (self->port == 1)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_ADDRESS_IN_USE, "the port is in use");
  else
    g_string_append_printf (self->event_log, "start:%d ", self->port);
  return self->port != 1;
}

static void
stop_probe (DroverManagement *management)
{
  g_string_append (TEST_PROBE (management)->event_log, "stop ");
}

static void
management_init (DroverManagementInterface *iface)
{
  iface->start = start_probe;
  iface->stop = stop_probe;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (Probe, probe, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_MANAGEMENT, management_init))

static void
probe_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  TEST_PROBE (object)->port = g_value_get_int (value);
}

static void
probe_class_init (ProbeClass *klass)
{
  G_OBJECT_CLASS (klass)->set_property = probe_set_property;
  g_object_class_install_property (G_OBJECT_CLASS (klass), 1,
                                   g_param_spec_int ("port", NULL, NULL, 0, 65535, 0, G_PARAM_WRITABLE));
}

static void
probe_init (Probe *self)
{
}

DROVER_DEFINE_PLUGIN (MANAGEMENT, "probe", "Records its starts and stops", probe_get_type)
