/* Sets options from nodes: struct fields through DroverOption tables, and GObject properties. */

#include "option-private.h"
#include "text-private.h"

#include <drover/base/drover-log.h>
#include <string.h>

#define DURATION_SETTER_KEY "drover-duration-setter"
#define FIELD(Type) G_STRUCT_MEMBER (Type, target, option->offset)

static gboolean
parse_option_value (const DroverOption *option, gpointer target, const char *text, GError **error)
{
  switch (option->type)
    {
    case DROVER_OPTION_TYPE_BOOLEAN:
      return drover_parse_boolean (text, &FIELD (gboolean), error);
    case DROVER_OPTION_TYPE_COUNT:
      return drover_parse_integer (text, 0, G_MAXINT, &FIELD (gint64), error);
    case DROVER_OPTION_TYPE_INTEGER:
      return drover_parse_integer (text, G_MININT64 + 1, G_MAXINT64, &FIELD (gint64), error);
    case DROVER_OPTION_TYPE_DURATION:
      return drover_parse_duration (text, &FIELD (gint64), error);
    case DROVER_OPTION_TYPE_CHOICE:
      return drover_parse_choice (text, option->choices, &FIELD (int), error);
    default:
      g_free (FIELD (char *));
      FIELD (char *) = g_strdup (text);
      return TRUE;
    }
}

/* Sets each field to its default value, or to its type's "unset" value. The targets must be zero-initialized. */
void
drover_options_init (const DroverOptionGroup *groups)
{
  for (; groups->table != NULL; groups++)
    for (const DroverOption *option = groups->table; option->names != NULL; option++)
      {
        gpointer target = groups->target;

        if (option->type == DROVER_OPTION_TYPE_IGNORED)
          continue;

        if (option->default_value != NULL && !parse_option_value (option, target, option->default_value, NULL))
          g_critical ("the option %s has the invalid default value \"%s\"", option->names, option->default_value);
        else if (option->default_value != NULL)
          continue;
        else if (option->type == DROVER_OPTION_TYPE_BOOLEAN || option->type == DROVER_OPTION_TYPE_CHOICE)
          FIELD (int) = -1;
        else if (option->type == DROVER_OPTION_TYPE_COUNT)
          FIELD (gint64) = -1;
        else if (option->type == DROVER_OPTION_TYPE_INTEGER || option->type == DROVER_OPTION_TYPE_DURATION)
          FIELD (gint64) = G_MININT64;
      }
}

const DroverOption *
drover_options_find (const DroverOption *table, const char *name)
{
  for (; table->names != NULL; table++)
    if (drover_name_find (name, table->names) >= 0
        || (table->type == DROVER_OPTION_TYPE_MAP && drover_name_skip_prefix (name, table->names) != NULL))
      return table;

  return NULL;
}

/* Appends the primary name of each option to @names, as newly allocated strings. */
void
drover_options_list_names (const DroverOption *table, GPtrArray *names)
{
  for (; table->names != NULL; table++)
    if (table->type != DROVER_OPTION_TYPE_IGNORED)
      g_ptr_array_add (names, g_strndup (table->names, strcspn (table->names, " ")));
}

static const char *
get_scalar_text (const char *name, DroverNode *value, GError **errors)
{
  if (value->values != NULL)
    {
      drover_node_fail (value, errors, "%s takes a single value, not a list or a map", name);
      return NULL;
    }

  return value->text != NULL ? value->text : "";
}

/* Adds to the map option @name. @key is the suffix after the option's name, and may be empty. If @value is a map, its
 * entries are added recursively, with their keys joined by dots. */
static gboolean
add_map_entries (DroverNode **map, const char *name, const char *key, DroverNode *value, GError **errors)
{
  if (*key == '\0' && value->kind != DROVER_NODE_KIND_MAP)
    return drover_node_fail (value, errors, "%s takes a map, or is written as %s.KEY", name, name);

  if (value->kind == DROVER_NODE_KIND_MAP)
    {
      gboolean valid = TRUE;

      for (guint i = 0; i < drover_node_get_length (value); i++)
        {
          g_autofree char *nested_key =
              g_strconcat (key, *key != '\0' ? "." : "", drover_node_get_key (value, i)->text, NULL);

          valid &= add_map_entries (map, name, nested_key, drover_node_get_value (value, i), errors);
        }
      return valid;
    }

  const char *text = get_scalar_text (name, value, errors);
  g_autofree char *unbracketed_key = *key == '[' ? g_strndup (key + 1, strcspn (key + 1, "]")) : g_strdup (key);

  if (text == NULL)
    return FALSE;

  if (*map == NULL)
    *map = drover_node_new_at (value, DROVER_NODE_KIND_MAP, NULL);
  drover_node_append (*map, drover_node_new_at (value, DROVER_NODE_KIND_TEXT, unbracketed_key),
                      drover_node_new_at (value, DROVER_NODE_KIND_TEXT, text));
  return TRUE;
}

static gboolean
set_option (const DroverOption *option, gpointer target, const char *name, DroverNode *value, GError **errors)
{
  g_autoptr (GError) error = NULL;

  if (option->type == DROVER_OPTION_TYPE_IGNORED && option->default_value != NULL
      && (value->text == NULL || g_ascii_strcasecmp (value->text, option->default_value) != 0))
    return drover_node_fail (value, errors, "the option \"%s\" is not supported, except as %s", name,
                             option->default_value);

  if (option->type == DROVER_OPTION_TYPE_IGNORED)
    {
      drover_log (DROVER_LOG_LEVEL_DEBUG, G_LOG_DOMAIN, "%s: the option %s has no effect in Drover", value->origin,
                  name);
      return TRUE;
    }

  if (option->type == DROVER_OPTION_TYPE_MAP)
    return add_map_entries (&FIELD (DroverNode *), name, drover_name_skip_prefix (name, option->names), value, errors);

  if (option->type == DROVER_OPTION_TYPE_NODE)
    {
      g_clear_pointer (&FIELD (DroverNode *), drover_node_unref);
      FIELD (DroverNode *) = drover_node_ref (value);
      return TRUE;
    }

  const char *text = get_scalar_text (name, value, errors);

  return text != NULL
         && (parse_option_value (option, target, text, &error)
             || drover_node_fail (value, errors, "%s: %s", name, error->message));
}

gboolean
drover_options_set (const DroverOptionGroup *groups, const char *owner, const char *name, DroverNode *key,
                    DroverNode *value, GError **errors)
{
  for (const DroverOptionGroup *group = groups; group->table != NULL; group++)
    {
      const DroverOption *option = drover_options_find (group->table, name);

      if (option != NULL)
        return set_option (option, group->target, name, value, errors);
    }

  g_autoptr (GPtrArray) valid_names = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *kind = g_strconcat (owner, " option", NULL);

  for (; groups->table != NULL; groups++)
    drover_options_list_names (groups->table, valid_names);

  return drover_node_fail_unknown (key, errors, kind, name, valid_names);
}

gboolean
drover_options_check_required (const DroverOptionGroup *groups, const char *owner, DroverNode *location,
                               GError **errors)
{
  gboolean is_complete = TRUE;

  for (; groups->table != NULL; groups++)
    for (const DroverOption *option = groups->table; option->names != NULL; option++)
      {
        gpointer target = groups->target;

        if (option->required
            && (FIELD (gpointer) == NULL || (option->type == DROVER_OPTION_TYPE_TEXT && *FIELD (char *) == '\0')))
          is_complete = drover_node_fail (location, errors, "%s needs the option \"%.*s\"", owner,
                                          (int) strcspn (option->names, " "), option->names);
      }

  return is_complete;
}

/* Sets the defaults, and then each entry of @map. If @map is a scalar and the first option is required, it is that
 * option's value, as in `to: log:x`. */
gboolean
drover_options_read (const DroverOptionGroup *groups, const char *owner, DroverNode *map, GError **errors)
{
  const DroverOption *first = groups->table;
  gboolean valid = TRUE;

  drover_options_init (groups);

  if (map->text != NULL && first->required)
    return set_option (first, groups->target, first->names, map, errors);

  if (map->kind != DROVER_NODE_KIND_MAP && map->kind != DROVER_NODE_KIND_EMPTY)
    return drover_node_fail (map, errors, "%s takes a map of options", owner);

  for (guint i = 0; i < drover_node_get_length (map); i++)
    {
      DroverNode *key = drover_node_get_key (map, i);
      DroverNode *value = drover_node_get_value (map, i);

      if (!drover_options_set (groups, owner, key->text, key, value, errors))
        valid = FALSE;
      else if (drover_node_lookup (map, key->text) != value)
        valid = drover_node_fail (key, errors, "%s has the option \"%s\" twice", owner, key->text);
    }

  return valid && drover_options_check_required (groups, owner, map, errors);
}

void
drover_options_clear (const DroverOption *table, gpointer target)
{
  for (const DroverOption *option = table; option->names != NULL; option++)
    if (option->type == DROVER_OPTION_TYPE_TEXT)
      g_clear_pointer (&FIELD (char *), g_free);
    else if (option->type == DROVER_OPTION_TYPE_NODE || option->type == DROVER_OPTION_TYPE_MAP)
      g_clear_pointer (&FIELD (DroverNode *), drover_node_unref);
}

static GPtrArray *
list_settable_properties (GObject *object)
{
  g_autofree GParamSpec **properties = g_object_class_list_properties (G_OBJECT_GET_CLASS (object), NULL);
  GPtrArray *settable = g_ptr_array_new ();

  for (GParamSpec **property = properties; *property != NULL; property++)
    if (((*property)->flags & (G_PARAM_WRITABLE | G_PARAM_CONSTRUCT_ONLY)) == G_PARAM_WRITABLE)
      g_ptr_array_add (settable, g_object_class_find_property (G_OBJECT_GET_CLASS (object), (*property)->name));

  return settable;
}

GParamSpec *
drover_property_find (GObject *object, const char *name)
{
  g_autoptr (GPtrArray) settable = list_settable_properties (object);

  for (guint i = 0; i < settable->len; i++)
    if (drover_name_equal (name, G_PARAM_SPEC (settable->pdata[i])->name))
      return settable->pdata[i];

  return NULL;
}

/* Appends @prefix plus the name of each settable property to @names, as newly allocated strings. */
void
drover_property_list_names (GObject *object, const char *prefix, GPtrArray *names)
{
  g_autoptr (GPtrArray) settable = list_settable_properties (object);

  for (guint i = 0; i < settable->len; i++)
    g_ptr_array_add (names, g_strconcat (prefix, G_PARAM_SPEC (settable->pdata[i])->name, NULL));
}

void
drover_property_set_duration_setter (GParamSpec *property, DroverDurationSetter setter)
{
  g_param_spec_set_qdata (property, g_quark_from_static_string (DURATION_SETTER_KEY), setter);
}

gboolean
drover_property_set (GObject *object, GParamSpec *property, const char *name, DroverNode *value, GError **errors)
{
  g_autoptr (GError) error = NULL;
  g_auto (GValue) parsed = G_VALUE_INIT;
  const char *text = get_scalar_text (name, value, errors);

  if (text == NULL)
    return FALSE;

  DroverDurationSetter set_duration =
      g_param_spec_get_qdata (property, g_quark_from_static_string (DURATION_SETTER_KEY));
  gint64 microseconds;

  if (set_duration != NULL && drover_has_duration_unit (text))
    {
      if (!drover_parse_duration (text, &microseconds, &error))
        return drover_node_fail (value, errors, "%s: \"%s\" is not an integer, or a duration such as 500ms or 1m30s",
                                 name, text);
      if (microseconds == 0 && G_PARAM_SPEC_INT64 (property)->minimum > 0)
        return drover_node_fail (value, errors, "%s: \"%s\" is not a positive duration", name, text);

      set_duration (object, microseconds);
      return TRUE;
    }

  if (!drover_parse_property (text, property, &parsed, &error))
    return drover_node_fail (value, errors, "%s: %s", name, error->message);

  g_object_set_property (object, property->name, &parsed);
  return TRUE;
}
