/* The default strategy, whose properties are also the settings of every shutdown. */

#include "config/option-private.h"
#include "executor/runner/thread-pool-profile-private.h"
#include "shutdown-private.h"

#include <drover/drover-enums.h>
#include <drover/lifecycle/drover-default-shutdown-strategy.h>

/**
 * DroverDefaultShutdownStrategy:
 *
 * Stops accepting new work, drains the services that are not deferred and then those that are, stops them, and drains
 * the pools, all within one timeout. Its properties may be set from any thread, and the timeout's also apply to a
 * shutdown in progress.
 *
 * Since: 0.1
 */

typedef struct
{
  GMutex lock;
  DroverShutdownSettings settings;     /* lock; its `timeout` is in units of `time_unit` */
  DroverTimeUnit time_unit;            /* lock */
  gboolean is_timeout_in_microseconds; /* lock; it was written with a unit, as in 2s, so `time_unit` does not apply */
} DroverDefaultShutdownStrategyPrivate;

enum
{
  PROP_TIMEOUT = 1,
  PROP_TIME_UNIT,
  PROP_NOW_ON_TIMEOUT,
  PROP_LOG_INFLIGHT_ON_TIMEOUT,
  PROP_SUPPRESS_LOGGING_ON_TIMEOUT,
  PROP_ROUTES_IN_REVERSE_ORDER,
};

/* The object data of any other strategy: the default strategy that has its settings. */
#define SETTINGS_KEY "drover-shutdown-settings"

static void strategy_init (DroverShutdownStrategyInterface *iface);

G_DEFINE_TYPE_WITH_CODE (DroverDefaultShutdownStrategy, drover_default_shutdown_strategy, G_TYPE_OBJECT,
                         G_ADD_PRIVATE (DroverDefaultShutdownStrategy)
                             G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_STRATEGY, strategy_init))

#define PRIVATE(object)                                                                                                \
  ((DroverDefaultShutdownStrategyPrivate *) drover_default_shutdown_strategy_get_instance_private (                    \
      DROVER_DEFAULT_SHUTDOWN_STRATEGY (object)))

/* The phases. */

static void
on_non_deferred_drained (GObject *shutdown, GAsyncResult *result, gpointer data)
{
  /* drover_shutdown_conclude () drains the deferred services, stops all services, and drains the pools. */
  if (drover_shutdown_drain_finish (DROVER_SHUTDOWN (shutdown), result, NULL))
    drover_shutdown_conclude (DROVER_SHUTDOWN (shutdown));
}

static void
drain_services (DroverDefaultShutdownStrategy *self, DroverShutdown *shutdown)
{
  drover_shutdown_close_intake (shutdown);
  drover_shutdown_drain_async (shutdown, FALSE, NULL, on_non_deferred_drained, NULL);
}

static void
shut_down (DroverShutdownStrategy *strategy, DroverShutdown *shutdown)
{
  DROVER_DEFAULT_SHUTDOWN_STRATEGY_GET_CLASS (strategy)->drain (DROVER_DEFAULT_SHUTDOWN_STRATEGY (strategy), shutdown);
}

/* The settings. */

static void
attach_settings_object (DroverShutdownStrategy *strategy, GObject *settings_object)
{
  if (!g_object_replace_data (G_OBJECT (strategy), SETTINGS_KEY, NULL, settings_object, g_object_unref, NULL))
    g_object_unref (settings_object);
}

GObject *
drover_shutdown_strategy_get_settings_object (DroverShutdownStrategy *self)
{
  if (DROVER_IS_DEFAULT_SHUTDOWN_STRATEGY (self))
    return G_OBJECT (self);

  if (g_object_get_data (G_OBJECT (self), SETTINGS_KEY) == NULL)
    attach_settings_object (self, G_OBJECT (drover_default_shutdown_strategy_new ()));
  return g_object_get_data (G_OBJECT (self), SETTINGS_KEY);
}

void
drover_shutdown_strategy_inherit_settings (DroverShutdownStrategy *self, DroverShutdownStrategy *previous)
{
  if (!DROVER_IS_DEFAULT_SHUTDOWN_STRATEGY (self))
    attach_settings_object (self, g_object_ref (drover_shutdown_strategy_get_settings_object (previous)));
}

DroverShutdownSettings
drover_shutdown_strategy_get_settings (DroverShutdownStrategy *self)
{
  DroverDefaultShutdownStrategyPrivate *priv = PRIVATE (drover_shutdown_strategy_get_settings_object (self));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  DroverShutdownSettings settings = priv->settings;

  if (!priv->is_timeout_in_microseconds)
    settings.timeout = drover_time_unit_to_microseconds (priv->time_unit, settings.timeout);
  return settings;
}

/* The GObject implementation. */

/* Returns NULL if @id is not a boolean property. */
static gboolean *
get_boolean_setting (DroverShutdownSettings *settings, guint id)
{
  switch (id)
    {
    case PROP_NOW_ON_TIMEOUT:
      return &settings->now_on_timeout;
    case PROP_LOG_INFLIGHT_ON_TIMEOUT:
      return &settings->log_inflight_on_timeout;
    case PROP_SUPPRESS_LOGGING_ON_TIMEOUT:
      return &settings->suppress_logging_on_timeout;
    case PROP_ROUTES_IN_REVERSE_ORDER:
      return &settings->routes_in_reverse_order;
    default:
      return NULL;
    }
}

static void
drover_default_shutdown_strategy_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  DroverDefaultShutdownStrategyPrivate *priv = PRIVATE (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  gboolean *boolean_setting = get_boolean_setting (&priv->settings, id);

  if (id == PROP_TIMEOUT && priv->is_timeout_in_microseconds)
    g_value_set_int64 (value,
                       MIN (drover_time_unit_from_microseconds (priv->time_unit, priv->settings.timeout), G_MAXINT));
  else if (id == PROP_TIMEOUT)
    g_value_set_int64 (value, priv->settings.timeout);
  else if (id == PROP_TIME_UNIT)
    g_value_set_enum (value, priv->time_unit);
  else if (boolean_setting != NULL)
    g_value_set_boolean (value, *boolean_setting);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, property);
}

static void
drover_default_shutdown_strategy_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  DroverDefaultShutdownStrategyPrivate *priv = PRIVATE (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  gboolean *boolean_setting = get_boolean_setting (&priv->settings, id);

  if (id == PROP_TIMEOUT)
    {
      priv->settings.timeout = g_value_get_int64 (value);
      priv->is_timeout_in_microseconds = FALSE;
    }
  else if (id == PROP_TIME_UNIT)
    priv->time_unit = g_value_get_enum (value);
  else if (boolean_setting != NULL)
    *boolean_setting = g_value_get_boolean (value);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID (object, id, property);
}

static void
set_timeout_duration (GObject *object, gint64 microseconds)
{
  DroverDefaultShutdownStrategyPrivate *priv = PRIVATE (object);

  g_mutex_lock (&priv->lock);
  priv->settings.timeout = microseconds;
  priv->is_timeout_in_microseconds = TRUE;
  g_mutex_unlock (&priv->lock);
  g_object_notify (object, "timeout");
}

static void
drover_default_shutdown_strategy_finalize (GObject *object)
{
  g_mutex_clear (&PRIVATE (object)->lock);

  G_OBJECT_CLASS (drover_default_shutdown_strategy_parent_class)->finalize (object);
}

static void
strategy_init (DroverShutdownStrategyInterface *iface)
{
  iface->shut_down = shut_down;
}

static void
drover_default_shutdown_strategy_class_init (DroverDefaultShutdownStrategyClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS;
  GParamSpec *properties[] = {
    [PROP_TIMEOUT] = g_param_spec_int64 (
        "timeout", NULL, "The total time for routes, services and pools to drain before the shutdown is forced", 1,
        G_MAXINT, 45, flags),
    [PROP_TIME_UNIT] = g_param_spec_enum ("time-unit", NULL, "The unit of the timeout", DROVER_TYPE_TIME_UNIT,
                                          DROVER_TIME_UNIT_SECONDS, flags),
    [PROP_NOW_ON_TIMEOUT] = g_param_spec_boolean (
        "now-on-timeout", NULL, "Whether the timeout forces the shutdown; if not, it waits for the work in flight",
        TRUE, flags),
    [PROP_LOG_INFLIGHT_ON_TIMEOUT] = g_param_spec_boolean (
        "log-inflight-exchanges-on-timeout", NULL, "Whether the work in flight is logged on timeout", TRUE, flags),
    [PROP_SUPPRESS_LOGGING_ON_TIMEOUT] = g_param_spec_boolean (
        "suppress-logging-on-timeout", NULL, "Whether a forced shutdown logs no warnings", FALSE, flags),
    [PROP_ROUTES_IN_REVERSE_ORDER] =
        g_param_spec_boolean ("routes-in-reverse-order", NULL,
                              "Whether routes and services stop in the reverse of their startup order", TRUE, flags),
  };

  drover_property_set_duration_setter (properties[PROP_TIMEOUT], set_timeout_duration);
  klass->drain = drain_services;
  object_class->get_property = drover_default_shutdown_strategy_get_property;
  object_class->set_property = drover_default_shutdown_strategy_set_property;
  object_class->finalize = drover_default_shutdown_strategy_finalize;
  for (guint id = PROP_TIMEOUT; id < G_N_ELEMENTS (properties); id++)
    g_object_class_install_property (object_class, id, properties[id]);
}

static void
drover_default_shutdown_strategy_init (DroverDefaultShutdownStrategy *self)
{
  g_mutex_init (&PRIVATE (self)->lock);
}

/**
 * drover_default_shutdown_strategy_new:
 *
 * Returns: (transfer full): the strategy, with a timeout of 45 seconds
 *
 * Since: 0.1
 */
DroverShutdownStrategy *
drover_default_shutdown_strategy_new (void)
{
  return g_object_new (DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY, NULL);
}
