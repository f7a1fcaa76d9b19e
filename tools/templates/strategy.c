/* A shutdown strategy: drover.shutdown.strategy = template
 *
 * It subclasses the default strategy, which enforces the deadline by forcing the shutdown when it expires. */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (TemplateStrategy, template_strategy, TEMPLATE, STRATEGY, DroverDefaultShutdownStrategy)

struct _TemplateStrategy
{
  DroverDefaultShutdownStrategy parent_instance;
  gboolean announce; /* atomic */
};

G_DEFINE_FINAL_TYPE (TemplateStrategy, template_strategy, DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY)

/* Called in the context's main context. It must not block, but it may chain up asynchronously. */
static void
drain (DroverDefaultShutdownStrategy *strategy, DroverShutdown *shutdown)
{
  if (g_atomic_int_get (&TEMPLATE_STRATEGY (strategy)->announce))
    g_message ("Draining %u services", drover_shutdown_get_services (shutdown)->len);

  DROVER_DEFAULT_SHUTDOWN_STRATEGY_CLASS (template_strategy_parent_class)->drain (strategy, shutdown);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_value_set_boolean (value, g_atomic_int_get (&TEMPLATE_STRATEGY (object)->announce));
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  g_atomic_int_set (&TEMPLATE_STRATEGY (object)->announce, g_value_get_boolean (value));
}

/* Each writable property becomes an option: drover.shutdown.announce */
static void
template_strategy_class_init (TemplateStrategyClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  DROVER_DEFAULT_SHUTDOWN_STRATEGY_CLASS (klass)->drain = drain;
  object_class->get_property = get_property;
  object_class->set_property = set_property;
  g_object_class_install_property (
      object_class, 1,
      g_param_spec_boolean ("announce", NULL, "Whether to log the number of services before draining", TRUE,
                            G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS));
}

static void
template_strategy_init (TemplateStrategy *self)
{
}

DROVER_DEFINE_PLUGIN (STRATEGY, "template", "Logs the shutdown, and then drains", template_strategy_get_type)
