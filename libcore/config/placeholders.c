/* Expands {{key}}, {{key:default}}, {{?key}} and {{env:NAME}} in a node tree, once, at load time. */

#include "settings-private.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_NESTING_DEPTH = 32;
/* The cost limit for one tree, in bytes scanned. It stops placeholders that expand exponentially. */
constexpr int MAX_COST = 64 << 20;
/* Added for each expansion, so that empty values count too. */
constexpr int COST_PER_EXPANSION = 64;

typedef struct
{
  DroverSettings *settings;
  GError **errors;
  gsize cost;
  gboolean failed;
  gboolean is_optional_key_missing; /* an optional key was missing */
} Resolver;

static gboolean expand_text (Resolver *resolver, DroverNode *location, const char *text, int depth, GString *output);

/* Returns the "}}" that closes the placeholder whose content starts at @cursor, or NULL. */
static const char *
find_closing_braces (const char *cursor)
{
  for (int depth = 1; *cursor != '\0'; cursor++)
    if (cursor[0] == cursor[1] && (*cursor == '{' || *cursor == '}'))
      {
        depth += *cursor == '{' ? 1 : -1;
        if (depth == 0)
          return cursor;
        cursor++;
      }

  return NULL;
}

static gboolean
fail_unknown_key (Resolver *resolver, DroverNode *location, const char *key)
{
  if (!drover_errors_can_append (resolver->errors))
    return FALSE;

  g_autoptr (GPtrArray) settings = drover_settings_list (resolver->settings);
  g_autoptr (GPtrArray) valid_names = g_ptr_array_new ();

  for (guint i = 0; i < settings->len; i++)
    g_ptr_array_add (valid_names, ((DroverSetting *) settings->pdata[i])->key->text);

  return drover_node_fail_unknown (location, resolver->errors, "placeholder", key, valid_names);
}

static const char *
lookup_environment (const char *key)
{
  g_autofree char *name = g_strdelimit (g_ascii_strup (key, -1), ".-", '_');

  return secure_getenv (name);
}

/* Appends the value of one placeholder to @output. @content is the text between its braces. */
static gboolean
expand_placeholder (Resolver *resolver, DroverNode *location, const char *content, int depth, GString *output)
{
  gboolean optional = *content == '?';
  gboolean from_environment = g_str_has_prefix (content + optional, "env:");
  const char *name = content + optional + (from_environment ? strlen ("env:") : 0);
  const char *colon = strchrnul (name, ':');
  g_autofree char *key_text = g_strstrip (g_strndup (name, colon - name));
  g_autoptr (GString) key = g_string_new (NULL);

  if (!expand_text (resolver, location, key_text, depth + 1, key))
    return FALSE;

  DroverSetting *setting = from_environment ? NULL : drover_settings_lookup (resolver->settings, key->str);
  const char *variable = from_environment ? secure_getenv (key->str) : NULL;

  if (variable == NULL && (setting == NULL || setting->layer <= DROVER_LAYER_FILE))
    variable = lookup_environment (key->str);

  if (variable != NULL)
    g_string_append (output, variable);
  else if (setting != NULL)
    return expand_text (resolver, setting->value, setting->value->text, depth + 1, output);
  else if (g_str_equal (key->str, "drover.folder"))
    {
      g_autofree char *directory = location->line > 0 ? g_path_get_dirname (location->origin) : g_strdup (".");

      g_string_append (output, directory);
    }
  else if (*colon == ':')
    return expand_text (resolver, location, colon + 1, depth + 1, output);
  else if (optional)
    resolver->is_optional_key_missing = TRUE;
  else if (from_environment)
    return drover_node_fail (location, resolver->errors, "the environment variable %s is not set", key->str);
  else
    return fail_unknown_key (resolver, location, key->str);

  return TRUE;
}

/* Appends @text to @output, with its placeholders expanded. */
static gboolean
expand_text (Resolver *resolver, DroverNode *location, const char *text, int depth, GString *output)
{
  const char *opening;

  resolver->cost += strlen (text) + COST_PER_EXPANSION;
  if (depth > MAX_NESTING_DEPTH)
    return drover_node_fail (location, resolver->errors,
                             "placeholder references form a cycle, or are nested more than %d deep", MAX_NESTING_DEPTH);
  if (resolver->cost > MAX_COST)
    return drover_node_fail (location, resolver->errors, "placeholders expand to more than %d MiB", MAX_COST >> 20);

  while ((opening = strstr (text, "{{")) != NULL)
    {
      if (opening > text && opening[-1] == '\\')
        {
          g_string_append_len (output, text, opening - 1 - text);
          g_string_append (output, "{{");
          text = opening + 2;
          continue;
        }

      /* In {{{key}}} the first brace is a literal. */
      opening += strspn (opening, "{") % 2;

      const char *closing = find_closing_braces (opening + 2);

      if (closing == NULL)
        return drover_node_fail (location, resolver->errors,
                                 "\"{{\" has no closing \"}}\"; write \\{{ for literal braces");

      g_autofree char *content = g_strndup (opening + 2, closing - opening - 2);

      g_string_append_len (output, text, opening - text);
      if (!expand_placeholder (resolver, location, content, depth, output))
        return FALSE;
      text = closing + 2;
    }

  g_string_append (output, text);
  return TRUE;
}

/* Returns the expanded copy of @node, or NULL if it expands to nothing because an optional key is missing. */
static DroverNode *
resolve_node (Resolver *resolver, DroverNode *node)
{
  if (node->values != NULL)
    {
      DroverNode *copy = drover_node_new_at (node, node->kind, NULL);

      for (guint i = 0; i < node->values->len && resolver->cost <= MAX_COST; i++)
        {
          DroverNode *value = resolve_node (resolver, drover_node_get_value (node, i));

          if (value != NULL)
            drover_node_append (copy, node->keys != NULL ? drover_node_ref (drover_node_get_key (node, i)) : NULL,
                                value);
        }

      return copy;
    }

  if (node->text == NULL || strstr (node->text, "{{") == NULL)
    return drover_node_ref (node);

  g_autoptr (GString) text = g_string_new (NULL);

  resolver->is_optional_key_missing = FALSE;
  resolver->failed |= !expand_text (resolver, node, node->text, 0, text);

  return resolver->is_optional_key_missing && text->len == 0
             ? NULL
             : drover_node_new_at (node, DROVER_NODE_KIND_TEXT, text->str);
}

/* Returns a copy of @node with its placeholders expanded, or NULL on error. */
DroverNode *
drover_placeholders_resolve (DroverSettings *settings, DroverNode *node, GError **errors)
{
  Resolver resolver = { settings, errors };
  g_autoptr (DroverNode) resolved = resolve_node (&resolver, node);

  if (resolver.failed)
    return NULL;

  return resolved != NULL ? g_steal_pointer (&resolved) : drover_node_new_at (node, DROVER_NODE_KIND_EMPTY, NULL);
}
