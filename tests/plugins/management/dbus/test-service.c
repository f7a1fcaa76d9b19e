/* A service with properties of several types, whose accessors assert that they run on the creating thread. */

#include "test-service.h"

enum
{
  PROP_LEVEL = 1,
  PROP_RATIO,
  PROP_ADDRESS,
  PROP_API_TOKEN,
  PROP_PARTNER,
  N_PROPS,
};

struct _TestService
{
  DroverDefaultShutdownStrategy parent_instance;
  GThread *owner_thread;
  GValue values[N_PROPS];
};

static void
init_service_interface (DroverServiceInterface *iface)
{
}

G_DEFINE_FINAL_TYPE_WITH_CODE (TestService, test_service, DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, init_service_interface))

static GValue *
get_property_storage (GObject *object, guint id, GParamSpec *property)
{
  GValue *value = &TEST_SERVICE (object)->values[id];

  g_assert_true (g_thread_self () == TEST_SERVICE (object)->owner_thread);
  return G_IS_VALUE (value) ? value : g_value_init (value, property->value_type);
}

static void
test_service_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_value_copy (get_property_storage (object, id, property), value);
}

static void
test_service_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  g_value_copy (value, get_property_storage (object, id, property));
}

static void
test_service_finalize (GObject *object)
{
  for (guint id = 0; id < N_PROPS; id++)
    g_value_unset (&TEST_SERVICE (object)->values[id]);

  G_OBJECT_CLASS (test_service_parent_class)->finalize (object);
}

static void
test_service_class_init (TestServiceClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT;
  GParamSpec *properties[] = {
    [PROP_LEVEL] = g_param_spec_int ("level", NULL, NULL, 1, 9, 3, flags),
    [PROP_RATIO] = g_param_spec_double ("ratio", NULL, NULL, 0, 1, 0.5, flags),
    [PROP_ADDRESS] = g_param_spec_string ("address", NULL, NULL, "amqp://me:hunter2@broker/\xff", flags),
    [PROP_API_TOKEN] = g_param_spec_string ("api-token", NULL, NULL, "hunter2", flags),
    [PROP_PARTNER] = g_param_spec_object ("partner", NULL, NULL, G_TYPE_OBJECT, flags),
  };

  object_class->get_property = test_service_get_property;
  object_class->set_property = test_service_set_property;
  object_class->finalize = test_service_finalize;
  for (guint id = PROP_LEVEL; id < N_PROPS; id++)
    g_object_class_install_property (object_class, id, properties[id]);
}

static void
test_service_init (TestService *self)
{
  self->owner_thread = g_thread_self ();
}
