/**
 * DroverThreadPoolProfile:
 *
 * Settings from which pools are created. A profile records which of its properties were set, and a pool takes the
 * others from its manager's default profile. A pool copies the settings, so a change affects only pools created later.
 * Any number of threads may read a profile while none changes it.
 *
 * Since: 0.1
 */

#include "thread-pool-profile-private.h"

#include "config/option-private.h"
#include "config/text-private.h"
#include "executor/thread/cpu-list-private.h"

#include <drover/base/drover-error.h>
#include <drover/drover-enums.h>
#include <stdckdint.h>

constexpr gint64 MIN_STACK_SIZE = 64 << 10;
constexpr gint64 MAX_STACK_SIZE = 1 << 30;
constexpr int MIN_NICE = -20;
constexpr int MAX_NICE = 19;

enum
{
  PROP_ID = 1,
  PROP_POOL_SIZE,
  PROP_MAX_POOL_SIZE,
  PROP_KEEP_ALIVE_TIME,
  PROP_TIME_UNIT,
  PROP_MAX_QUEUE_SIZE,
  PROP_ALLOW_CORE_THREAD_TIME_OUT,
  PROP_REJECTED_POLICY,
  PROP_FACTORY,
  PROP_DAEMON,
  PROP_STACK_SIZE,
  PROP_NICE,
  PROP_CPU_AFFINITY,
  PROP_INTERCEPTORS,
  N_PROPS,
  FIRST_CONSTANT_PROP = PROP_STACK_SIZE, /* this and later ones cannot change in a running pool */
};

struct _DroverThreadPoolProfile
{
  GObject parent_instance;

  GValue values[N_PROPS];                 /* G_TYPE_INVALID for a property that is not set */
  gboolean is_keep_alive_in_microseconds; /* it was written with a unit, as in 2s, so `time-unit` does not apply */
  GList *plugin_options;                  /* of DroverPluginOption */
};

G_DEFINE_FINAL_TYPE (DroverThreadPoolProfile, drover_thread_pool_profile, G_TYPE_OBJECT)

static GParamSpec *properties[N_PROPS];

static gboolean
is_set (DroverThreadPoolProfile *self, guint id)
{
  return G_VALUE_TYPE (&self->values[id]) != G_TYPE_INVALID;
}

static const GValue *
get_value (DroverThreadPoolProfile *self, guint id)
{
  return is_set (self, id) ? &self->values[id] : g_param_spec_get_default_value (properties[id]);
}

static void
drover_thread_pool_profile_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  DroverThreadPoolProfile *self = DROVER_THREAD_POOL_PROFILE (object);

  g_value_copy (get_value (self, id), value);
  if (id == PROP_KEEP_ALIVE_TIME && self->is_keep_alive_in_microseconds)
    g_value_set_int64 (value, drover_time_unit_from_microseconds (g_value_get_enum (get_value (self, PROP_TIME_UNIT)),
                                                                  g_value_get_int64 (value)));
}

static void
set_value (DroverThreadPoolProfile *self, guint id, const GValue *value)
{
  if (id == PROP_KEEP_ALIVE_TIME)
    self->is_keep_alive_in_microseconds = FALSE;

  g_value_unset (&self->values[id]);
  if (!G_VALUE_HOLDS_STRING (value))
    g_value_copy (value, g_value_init (&self->values[id], G_VALUE_TYPE (value)));
  else if (g_value_get_string (value) != NULL)
    g_value_set_string (g_value_init (&self->values[id], G_TYPE_STRING), g_value_get_string (value));
}

static void
drover_thread_pool_profile_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  set_value (DROVER_THREAD_POOL_PROFILE (object), id, value);
}

static void
set_keep_alive_duration (GObject *object, gint64 microseconds)
{
  g_object_set (object, "keep-alive-time", microseconds, NULL);
  DROVER_THREAD_POOL_PROFILE (object)->is_keep_alive_in_microseconds = TRUE;
}

static void
free_plugin_option (gpointer data)
{
  g_autofree DroverPluginOption *option = data;

  g_free (option->plugin_name);
  g_free (option->key);
  g_free (option->value);
}

static void
drover_thread_pool_profile_finalize (GObject *object)
{
  g_list_free_full (DROVER_THREAD_POOL_PROFILE (object)->plugin_options, free_plugin_option);
  for (guint id = 0; id < N_PROPS; id++)
    g_value_unset (&DROVER_THREAD_POOL_PROFILE (object)->values[id]);

  G_OBJECT_CLASS (drover_thread_pool_profile_parent_class)->finalize (object);
}

static void
drover_thread_pool_profile_class_init (DroverThreadPoolProfileClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;

  object_class->get_property = drover_thread_pool_profile_get_property;
  object_class->set_property = drover_thread_pool_profile_set_property;
  object_class->finalize = drover_thread_pool_profile_finalize;

  /* The numeric properties accept any value, so that an invalid one causes a GError from the pool, not a GLib
   * warning. */
  properties[PROP_ID] =
      g_param_spec_string ("id", NULL, "The name by which pools and steps refer to the profile", NULL, flags);
  properties[PROP_POOL_SIZE] = g_param_spec_int ("pool-size", NULL, "How many tasks run at once before any is queued",
                                                 G_MININT, G_MAXINT, 10, flags);
  properties[PROP_MAX_POOL_SIZE] =
      g_param_spec_int ("max-pool-size", NULL, "How many threads the pool grows to when its queue is full or unbounded",
                        G_MININT, G_MAXINT, 20, flags);
  properties[PROP_KEEP_ALIVE_TIME] =
      g_param_spec_int64 ("keep-alive-time", NULL,
                          "How long an idle thread waits before it exits: a number in the time unit, or such as 2s",
                          G_MININT64, G_MAXINT64, 60, flags);
  properties[PROP_TIME_UNIT] = g_param_spec_enum ("time-unit", NULL, "The unit of the keep-alive time",
                                                  DROVER_TYPE_TIME_UNIT, DROVER_TIME_UNIT_SECONDS, flags);
  properties[PROP_MAX_QUEUE_SIZE] = g_param_spec_int (
      "max-queue-size", NULL, "How many tasks may wait for a thread; 0 is a direct hand-off, and -1 is unbounded",
      G_MININT, G_MAXINT, 1000, flags);
  properties[PROP_ALLOW_CORE_THREAD_TIME_OUT] = g_param_spec_boolean (
      "allow-core-thread-time-out", NULL, "Whether idle threads exit even below the pool size", TRUE, flags);
  properties[PROP_REJECTED_POLICY] = g_param_spec_enum (
      "rejected-policy", NULL, "What a submitter does when the pool is full: run the task itself, fail, or wait",
      DROVER_TYPE_REJECTED_POLICY, DROVER_REJECTED_POLICY_CALLER_RUNS, flags);
  properties[PROP_FACTORY] = g_param_spec_string (
      "factory", NULL, "The kind of pool: platform, fixed, work-stealing, virtual, or another plugin", NULL, flags);
  properties[PROP_DAEMON] = g_param_spec_boolean (
      "daemon", NULL, "Whether the threads may be virtual; false requires kernel threads", TRUE, flags);
  properties[PROP_STACK_SIZE] = g_param_spec_int64 (
      "stack-size", NULL, "The bytes of stack for each thread; 0 is the default of the system or the factory",
      G_MININT64, G_MAXINT64, 0, flags);
  properties[PROP_NICE] = g_param_spec_int (
      "nice", NULL, "The threads' nice value, from -20 to 19; if unset, that of the thread that creates the pool",
      G_MININT, G_MAXINT, 0, flags);
  properties[PROP_CPU_AFFINITY] = g_param_spec_string (
      "cpu-affinity", NULL, "The CPUs that the threads may use, such as 0-3,8; if empty, those of the pool's creator",
      NULL, flags);
  properties[PROP_INTERCEPTORS] = g_param_spec_string (
      "interceptors", NULL, "The comma-separated names of the task interceptors, outermost first", NULL, flags);
  drover_property_set_duration_setter (properties[PROP_KEEP_ALIVE_TIME], set_keep_alive_duration);
  g_object_class_install_properties (object_class, N_PROPS, properties);

  /* GLib initializes each default value lazily. Do that now, before several threads can read it. */
  for (guint id = PROP_ID; id < N_PROPS; id++)
    g_param_spec_get_default_value (properties[id]);
}

static void
drover_thread_pool_profile_init (DroverThreadPoolProfile *self)
{
}

/**
 * drover_thread_pool_profile_new:
 * @id: (nullable): its id, which is required only to register it
 *
 * Returns: (transfer full): a profile in which no setting is set
 *
 * Since: 0.1
 */
DroverThreadPoolProfile *
drover_thread_pool_profile_new (const char *id)
{
  return g_object_new (DROVER_TYPE_THREAD_POOL_PROFILE, "id", id, NULL);
}

/**
 * drover_thread_pool_profile_build: (skip)
 * @id: (nullable): its id
 * @first_property: (nullable): the name of a property
 * @...: its value, then more names and values as for g_object_set(), then %NULL. `keep-alive-time` is a #gint64.
 *
 * Creates a profile and sets its properties.
 *
 * Returns: (transfer full): the profile
 *
 * Since: 0.1
 */
DroverThreadPoolProfile *
drover_thread_pool_profile_build (const char *id, const char *first_property, ...)
{
  DroverThreadPoolProfile *self = drover_thread_pool_profile_new (id);
  va_list arguments;

  va_start (arguments, first_property);
  g_object_set_valist (G_OBJECT (self), first_property, arguments);
  va_end (arguments);

  return self;
}

static DroverPluginOption *
find_plugin_option (DroverThreadPoolProfile *self, const char *plugin_name, const char *key)
{
  for (GList *link = self->plugin_options; link != NULL; link = link->next)
    {
      DroverPluginOption *option = link->data;

      if (drover_name_equal (option->plugin_name, plugin_name) && drover_name_equal (option->key, key))
        return option;
    }

  return NULL;
}

/**
 * drover_thread_pool_profile_set_plugin_option:
 * @self: a profile
 * @plugin_name: the name of a factory or an interceptor
 * @key: one of its writable properties
 * @value: the value, as in an option file; it is validated when a pool that uses the plugin is created
 *
 * Sets an option of a factory or an interceptor for the pools of this profile only. Each such pool gets its own
 * instance of the plugin's type, whose other readable and writable properties are copied from the shared instance.
 *
 * Since: 0.2
 */
void
drover_thread_pool_profile_set_plugin_option (DroverThreadPoolProfile *self, const char *plugin_name, const char *key,
                                              const char *value)
{
  g_return_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self));
  g_return_if_fail (plugin_name != NULL);
  g_return_if_fail (key != NULL);
  g_return_if_fail (value != NULL);

  DroverPluginOption *option = find_plugin_option (self, plugin_name, key);

  if (option == NULL)
    {
      option = g_new (DroverPluginOption, 1);
      *option = (DroverPluginOption){ g_strdup (plugin_name), g_strdup (key) };
      self->plugin_options = g_list_append (self->plugin_options, option);
    }

  g_free (option->value);
  option->value = g_strdup (value);
}

const GList *
drover_thread_pool_profile_get_plugin_options (DroverThreadPoolProfile *self)
{
  return self->plugin_options;
}

void
drover_thread_pool_profile_merge (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other)
{
  if (self == other)
    return;

  for (guint id = PROP_ID + 1; id < N_PROPS; id++)
    if (is_set (other, id))
      set_value (self, id, &other->values[id]);
  self->is_keep_alive_in_microseconds |= other->is_keep_alive_in_microseconds;

  for (GList *link = other->plugin_options; link != NULL; link = link->next)
    {
      DroverPluginOption *option = link->data;

      drover_thread_pool_profile_set_plugin_option (self, option->plugin_name, option->key, option->value);
    }
}

static gboolean
has_equal_value (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other, guint id)
{
  return is_set (self, id) == is_set (other, id)
         && g_param_values_cmp (properties[id], get_value (self, id), get_value (other, id)) == 0;
}

/* Returns the name of a plugin option of @self that @other lacks, or has with another value; or NULL. */
static char *
find_missing_plugin_option (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other)
{
  for (GList *link = self->plugin_options; link != NULL; link = link->next)
    {
      DroverPluginOption *option = link->data;
      DroverPluginOption *match = find_plugin_option (other, option->plugin_name, option->key);

      if (match == NULL || !g_str_equal (match->value, option->value))
        return g_strconcat (option->plugin_name, ".", option->key, NULL);
    }

  return NULL;
}

char *
drover_thread_pool_profile_find_constant_change (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other)
{
  for (guint id = FIRST_CONSTANT_PROP; id < N_PROPS; id++)
    if (!has_equal_value (self, other, id))
      return g_strdup (properties[id]->name);

  char *name = find_missing_plugin_option (self, other);

  return name != NULL ? name : find_missing_plugin_option (other, self);
}

gboolean
drover_thread_pool_profile_equal (DroverThreadPoolProfile *self, DroverThreadPoolProfile *other)
{
  g_autofree char *constant_change = drover_thread_pool_profile_find_constant_change (self, other);

  for (guint id = PROP_ID; id < FIRST_CONSTANT_PROP; id++)
    if (!has_equal_value (self, other, id))
      return FALSE;

  return constant_change == NULL && self->is_keep_alive_in_microseconds == other->is_keep_alive_in_microseconds;
}

/**
 * drover_thread_pool_profile_inherit:
 * @self: a profile
 * @parent: (nullable): the profile to inherit from
 *
 * Returns: (transfer full): a copy of @self that takes its unset settings, except the id, from @parent
 *
 * Since: 0.1
 */
DroverThreadPoolProfile *
drover_thread_pool_profile_inherit (DroverThreadPoolProfile *self, DroverThreadPoolProfile *parent)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), NULL);
  g_return_val_if_fail (parent == NULL || DROVER_IS_THREAD_POOL_PROFILE (parent), NULL);

  DroverThreadPoolProfile *copy = drover_thread_pool_profile_new (drover_thread_pool_profile_get_id (self));

  if (parent != NULL)
    drover_thread_pool_profile_merge (copy, parent);
  drover_thread_pool_profile_merge (copy, self);
  return copy;
}

/**
 * drover_thread_pool_profile_is_set:
 * @self: a profile
 * @property: the name of one of its properties
 *
 * Returns: whether @property has been set explicitly
 *
 * Since: 0.1
 */
gboolean
drover_thread_pool_profile_is_set (DroverThreadPoolProfile *self, const char *property)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), FALSE);
  g_return_val_if_fail (property != NULL, FALSE);

  for (guint id = PROP_ID; id < N_PROPS; id++)
    if (g_str_equal (properties[id]->name, property))
      return is_set (self, id);

  g_return_val_if_reached (FALSE);
}

/* Returns the error message for the first invalid setting, or NULL. */
static char *
describe_invalid_setting (DroverThreadPoolProfile *self)
{
  int size = drover_thread_pool_profile_get_pool_size (self);
  int max_size = drover_thread_pool_profile_get_max_pool_size (self);
  int queue_size = drover_thread_pool_profile_get_max_queue_size (self);
  gint64 keep_alive = g_value_get_int64 (get_value (self, PROP_KEEP_ALIVE_TIME));
  gint64 stack_size = g_value_get_int64 (get_value (self, PROP_STACK_SIZE));
  int nice = g_value_get_int (get_value (self, PROP_NICE));
  const char *cpu_list = g_value_get_string (get_value (self, PROP_CPU_AFFINITY));
  DroverCpuSet cpus;

  if (size < 0)
    return g_strdup_printf ("pool-size is %d, and cannot be negative", size);
  if (max_size < size)
    return g_strdup_printf ("max-pool-size is %d, and cannot be less than pool-size, which is %d", max_size, size);
  if (max_size == 0)
    return g_strdup ("pool-size and max-pool-size are both 0, so the pool would have no thread");
  if (queue_size < -1)
    return g_strdup_printf ("max-queue-size is %d, and must be 0 or more, or -1 for no bound", queue_size);
  if (keep_alive < 0)
    return g_strdup_printf ("keep-alive-time is %" G_GINT64_FORMAT ", and cannot be negative", keep_alive);
  if (stack_size != 0 && (stack_size < MIN_STACK_SIZE || stack_size > MAX_STACK_SIZE))
    return g_strdup_printf ("stack-size is %" G_GINT64_FORMAT ", and must be 0, or from %" G_GINT64_FORMAT
                            " to %" G_GINT64_FORMAT " bytes",
                            stack_size, MIN_STACK_SIZE, MAX_STACK_SIZE);
  if (nice < MIN_NICE || nice > MAX_NICE)
    return g_strdup_printf ("nice is %d, and must be from %d to %d", nice, MIN_NICE, MAX_NICE);
  if (cpu_list != NULL && *cpu_list != '\0' && !drover_cpu_set_parse (&cpus, cpu_list))
    return g_strdup_printf ("cpu-affinity is \"%s\", and must be a list of CPUs below %d, such as 0-3,8", cpu_list,
                            MAX_CPUS);

  return NULL;
}

DroverThreadPoolProfile *
drover_thread_pool_profile_resolve (DroverThreadPoolProfile *self, DroverThreadPoolFactory *factory, GError **error)
{
  g_autoptr (DroverThreadPoolProfile) effective = drover_thread_pool_profile_inherit (self, NULL);

  drover_thread_pool_factory_prepare (factory, effective);

  int size = drover_thread_pool_profile_get_pool_size (effective);

  if (!is_set (effective, PROP_MAX_POOL_SIZE) && size > drover_thread_pool_profile_get_max_pool_size (effective))
    g_object_set (effective, "max-pool-size", size, NULL);

  g_autofree char *message = describe_invalid_setting (effective);

  if (message == NULL)
    return g_steal_pointer (&effective);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, message);
  return NULL;
}

gint64
drover_time_unit_to_microseconds (DroverTimeUnit unit, gint64 time)
{
  static const gint64 microseconds[] = {
    [DROVER_TIME_UNIT_MICROSECONDS] = 1,
    [DROVER_TIME_UNIT_MILLISECONDS] = G_TIME_SPAN_MILLISECOND,
    [DROVER_TIME_UNIT_SECONDS] = G_TIME_SPAN_SECOND,
    [DROVER_TIME_UNIT_MINUTES] = G_TIME_SPAN_MINUTE,
    [DROVER_TIME_UNIT_HOURS] = G_TIME_SPAN_HOUR,
    [DROVER_TIME_UNIT_DAYS] = G_TIME_SPAN_DAY,
  };

  if (unit == DROVER_TIME_UNIT_NANOSECONDS)
    return time / 1000;

  return ckd_mul (&time, time, microseconds[unit]) ? G_MAXINT64 : time;
}

gint64
drover_time_unit_from_microseconds (DroverTimeUnit unit, gint64 microseconds)
{
  if (unit == DROVER_TIME_UNIT_NANOSECONDS)
    return ckd_mul (&microseconds, microseconds, 1000) ? G_MAXINT64 : microseconds;

  gint64 unit_length = drover_time_unit_to_microseconds (unit, 1);

  return microseconds / unit_length + (microseconds % unit_length != 0);
}

/**
 * drover_thread_pool_profile_get_keep_alive_microseconds:
 * @self: a profile
 *
 * Returns: its keep-alive time, converted to microseconds; at most %G_MAXINT64
 *
 * Since: 0.1
 */
gint64
drover_thread_pool_profile_get_keep_alive_microseconds (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), 0);

  if (self->is_keep_alive_in_microseconds)
    return g_value_get_int64 (get_value (self, PROP_KEEP_ALIVE_TIME));

  return drover_time_unit_to_microseconds (g_value_get_enum (get_value (self, PROP_TIME_UNIT)),
                                           g_value_get_int64 (get_value (self, PROP_KEEP_ALIVE_TIME)));
}

/**
 * drover_thread_pool_profile_get_id:
 * @self: a profile
 *
 * Returns: (nullable) (transfer none): its id
 *
 * Since: 0.1
 */
const char *
drover_thread_pool_profile_get_id (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), NULL);

  return g_value_get_string (get_value (self, PROP_ID));
}

/**
 * drover_thread_pool_profile_get_factory:
 * @self: a profile
 *
 * Returns: (nullable) (transfer none): the name of its factory, or %NULL for the manager's
 *
 * Since: 0.1
 */
const char *
drover_thread_pool_profile_get_factory (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), NULL);

  return g_value_get_string (get_value (self, PROP_FACTORY));
}

/**
 * drover_thread_pool_profile_get_pool_size:
 * @self: a profile
 *
 * Returns: #DroverThreadPoolProfile:pool-size
 *
 * Since: 0.1
 */
int
drover_thread_pool_profile_get_pool_size (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), 0);

  return g_value_get_int (get_value (self, PROP_POOL_SIZE));
}

/**
 * drover_thread_pool_profile_get_max_pool_size:
 * @self: a profile
 *
 * Returns: #DroverThreadPoolProfile:max-pool-size
 *
 * Since: 0.1
 */
int
drover_thread_pool_profile_get_max_pool_size (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), 0);

  return g_value_get_int (get_value (self, PROP_MAX_POOL_SIZE));
}

/**
 * drover_thread_pool_profile_get_max_queue_size:
 * @self: a profile
 *
 * Returns: #DroverThreadPoolProfile:max-queue-size
 *
 * Since: 0.1
 */
int
drover_thread_pool_profile_get_max_queue_size (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), 0);

  return g_value_get_int (get_value (self, PROP_MAX_QUEUE_SIZE));
}

/**
 * drover_thread_pool_profile_get_allow_core_thread_time_out:
 * @self: a profile
 *
 * Returns: #DroverThreadPoolProfile:allow-core-thread-time-out
 *
 * Since: 0.1
 */
gboolean
drover_thread_pool_profile_get_allow_core_thread_time_out (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), FALSE);

  return g_value_get_boolean (get_value (self, PROP_ALLOW_CORE_THREAD_TIME_OUT));
}

/**
 * drover_thread_pool_profile_get_rejected_policy:
 * @self: a profile
 *
 * Returns: #DroverThreadPoolProfile:rejected-policy
 *
 * Since: 0.1
 */
DroverRejectedPolicy
drover_thread_pool_profile_get_rejected_policy (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), DROVER_REJECTED_POLICY_ABORT);

  return g_value_get_enum (get_value (self, PROP_REJECTED_POLICY));
}

/**
 * drover_thread_pool_profile_get_daemon:
 * @self: a profile
 *
 * Returns: #DroverThreadPoolProfile:daemon
 *
 * Since: 0.1
 */
gboolean
drover_thread_pool_profile_get_daemon (DroverThreadPoolProfile *self)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (self), FALSE);

  return g_value_get_boolean (get_value (self, PROP_DAEMON));
}
