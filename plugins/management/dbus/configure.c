/* Configure and Properties.Set: validates every change to one object, and then applies all of them or none. */

#include "node.h"

typedef struct
{
  const Attribute *attribute;
  GValue value;
} Change;

static void
change_clear (gpointer data)
{
  g_value_unset (&((Change *) data)->value);
}

static void
apply_changes (gpointer data)
{
  GArray *changes = data;

  for (guint i = 0; i < changes->len; i++)
    {
      Change *change = &g_array_index (changes, Change, i);

      g_object_set_property (change->attribute->owner, change->attribute->property->name, &change->value);
    }
}

/* Rejects a change that the pool's factory would override. An option file may contain such a setting, but here the
 * request would appear to succeed and have no effect. */
static gboolean
check_not_overridden (Node *node, GArray *changes, DroverThreadPoolProfile *requested, GError **error)
{
  DroverExecutor *pool = DROVER_EXECUTOR (node->subject);
  const char *name = drover_executor_get_factory_name (pool);
  g_autoptr (DroverThreadPoolProfile) current = drover_executor_dup_profile (pool);
  g_autoptr (DroverThreadPoolProfile) effective = drover_thread_pool_profile_inherit (requested, current);

  drover_thread_pool_factory_prepare (
      drover_executor_manager_get_factory (drover_context_get_executor_manager (node->session->context), name, NULL),
      effective);

  for (guint i = 0; i < changes->len; i++)
    {
      Change *change = &g_array_index (changes, Change, i);
      GParamSpec *property = change->attribute->property;
      g_auto (GValue) value = G_VALUE_INIT;

      g_object_get_property (G_OBJECT (effective), property->name, &value);
      if (g_str_equal (name, "virtual") && g_str_has_suffix (property->name, "pool-size"))
        {
          g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                       "cannot set %s on virtual pool \"%s\"; max-queue-size limits its concurrent tasks",
                       property->name, drover_executor_get_id (pool));
          return FALSE;
        }
      if (g_param_values_cmp (property, &value, &change->value) != 0)
        {
          g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                       "cannot set %s on pool \"%s\": the %s factory overrides it", property->name,
                       drover_executor_get_id (pool), name);
          return FALSE;
        }
    }

  return TRUE;
}

static gboolean
configure_pool (Node *node, GArray *changes, GError **error)
{
  g_autoptr (DroverThreadPoolProfile) requested = drover_thread_pool_profile_new (NULL);

  for (guint i = 0; i < changes->len; i++)
    {
      Change *change = &g_array_index (changes, Change, i);

      g_object_set_property (G_OBJECT (requested), change->attribute->property->name, &change->value);
    }

  return check_not_overridden (node, changes, requested, error)
         && drover_executor_configure (DROVER_EXECUTOR (node->subject), requested, error);
}

/* Thread-safe properties are also set in the main context if possible, so that a shutdown's timer cannot read a new
 * time-unit with the old timeout, and "notify" is emitted on the usual thread. If the main context is not running,
 * neither is that timer, so they are set on this thread instead. */
static gboolean
configure_object (Node *node, GArray *changes, gboolean needs_main_context, GError **error)
{
  if (needs_main_context)
    return main_context_call_run (node->session, MAIN_CONTEXT_WRITE_TIMEOUT, apply_changes, changes, error);

  if (!main_context_call_run (node->session, MAIN_CONTEXT_READ_TIMEOUT, apply_changes, changes, NULL))
    apply_changes (changes);
  return TRUE;
}

static void
log_changes (Node *node, GArray *changes)
{
  g_autoptr (GString) names = g_string_new (NULL);

  for (guint i = 0; i < changes->len; i++)
    g_string_append_printf (names, "%s%s", i > 0 ? ", " : "",
                            g_array_index (changes, Change, i).attribute->property->name);
  drover_log (DROVER_LOG_LEVEL_INFO, G_LOG_DOMAIN, "A management client set %s of %s", names->str,
              node->path + strlen (ROOT_PATH "/"));
}

/* Returns whether @input is a duration with units, such as 2s, for a property that counts in `time-unit`. */
static gboolean
is_duration_with_unit (Node *node, const Attribute *attribute, GVariant *input)
{
  return attribute->is_writable && g_variant_is_of_type (input, G_VARIANT_TYPE_STRING)
         && g_strv_contains ((const char *[]){ "keep-alive-time", "timeout", NULL }, attribute->property->name)
         && strpbrk (g_variant_get_string (input, NULL), G_CSET_a_2_z G_CSET_A_2_Z) != NULL
         && node_find_attribute (node, "time-unit", NULL) != NULL;
}

/* Appends the change of @attribute to @input, unless @changes already has one. */
static gboolean
add_change (GArray *changes, const Attribute *attribute, GVariant *input, GError **error)
{
  guint index = changes->len;
  Change *change = &g_array_index (g_array_set_size (changes, index + 1), Change, index);

  change->attribute = attribute;
  if (!attribute_parse (attribute, input, &change->value, error))
    return FALSE;

  for (guint i = 0; i < index; i++)
    if (g_array_index (changes, Change, i).attribute == attribute)
      {
        g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "property %s is set twice in one request",
                     attribute->property->name);
        return FALSE;
      }

  return TRUE;
}

/* Appends two changes: @attribute in milliseconds, and `time-unit`. */
static gboolean
add_duration_changes (Node *node, GArray *changes, const Attribute *attribute, GVariant *input, GError **error)
{
  g_autoptr (GParamSpec) property =
      g_param_spec_ref_sink (g_param_spec_int64 ("duration", NULL, NULL, 0, G_MAXINT64, 0, DROVER_PARAM_MILLISECONDS));
  g_auto (GValue) duration = G_VALUE_INIT;

  if (!drover_parse_property (g_variant_get_string (input, NULL), property, &duration, error))
    {
      g_prefix_error (error, "%s: ", attribute->property->name);
      return FALSE;
    }

  g_autoptr (GVariant) milliseconds = g_variant_ref_sink (g_variant_new_int64 (g_value_get_int64 (&duration)));
  g_autoptr (GVariant) unit = g_variant_ref_sink (g_variant_new_string ("milliseconds"));

  return add_change (changes, attribute, milliseconds, error)
         && add_change (changes, node_find_attribute (node, "time-unit", NULL), unit, error);
}

/* @settings is an a{sv}. Each value has its property's type, or is a string. */
gboolean
node_configure (Node *self, GVariant *settings, GError **error)
{
  g_autoptr (GArray) changes = g_array_new (FALSE, TRUE, sizeof (Change));
  gboolean needs_main_context = FALSE;

  g_array_set_clear_func (changes, change_clear);
  for (gsize i = 0; i < g_variant_n_children (settings); i++)
    {
      g_autofree char *name = NULL;
      g_autoptr (GVariant) value = NULL;

      g_variant_get_child (settings, i, "{sv}", &name, &value);

      const Attribute *attribute = node_find_attribute (self, name, error);

      if (attribute == NULL
          || !(is_duration_with_unit (self, attribute, value)
                   ? add_duration_changes (self, changes, attribute, value, error)
                   : add_change (changes, attribute, value, error)))
        return FALSE;
      needs_main_context |= attribute->needs_main_context;
    }

  if (changes->len == 0)
    return TRUE;
  if (DROVER_IS_EXECUTOR (self->subject) ? !configure_pool (self, changes, error)
                                         : !configure_object (self, changes, needs_main_context, error))
    return FALSE;

  log_changes (self, changes);
  return TRUE;
}
