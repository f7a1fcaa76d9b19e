/* drover inspect: documents the steps, plugins and options, from the same tables that the parser uses. */

#include "command.h"

/* A step, plugin or option group. */
typedef struct
{
  const char *kind;
  char *name;
  char *summary;
  char *prefix;       /* of its option names */
  GString *rows;      /* its formatted options */
  gboolean is_broken; /* the plugin failed to load, and `summary` is the error message */
} Entry;

static gboolean as_markdown;

static void
entry_free (gpointer data)
{
  Entry *entry = data;

  g_free (entry->name);
  g_free (entry->summary);
  g_free (entry->prefix);
  g_string_free (entry->rows, TRUE);
  g_free (entry);
}

static Entry *
add_entry (GPtrArray *entries, const char *kind, const char *name, const char *summary)
{
  Entry *entry = g_new (Entry, 1);

  *entry = (Entry){ kind, g_strdup (name), g_strdup (summary), g_strdup (""), g_string_new (NULL) };
  g_ptr_array_add (entries, entry);
  return entry;
}

static void
set_prefix (Entry *entry, const char *first, const char *second)
{
  g_free (entry->prefix);
  entry->prefix = g_strconcat (first, second, *second != '\0' ? "." : "", NULL);
}

static void
add_row (Entry *entry, const char *name, const char *type, const char *default_value, const char *summary)
{
  gboolean has_default = default_value != NULL && *default_value != '\0';

  if (as_markdown)
    g_string_append_printf (entry->rows, "| `%s%s` | %s | %s | %s |\n", entry->prefix, name, type,
                            has_default ? default_value : "", summary);
  else
    g_string_append_printf (entry->rows, "  %s%s (%s%s%s)\n      %s\n", entry->prefix, name, type,
                            has_default ? "; " : "", has_default ? default_value : "", summary);
}

static void
add_option_table (Entry *entry, const DroverOption *option)
{
  static const char *const types[] = { "text", "true or false", "count", "number", "duration",
                                       NULL,   "value",         NULL,    "map" };

  for (; option != NULL && option->names != NULL; option++)
    if (option->type != DROVER_OPTION_TYPE_IGNORED)
      {
        g_autofree char *name = g_strndup (option->names, strcspn (option->names, " "));
        g_autoptr (GString) type = g_string_new (option->choices != NULL ? option->choices : types[option->type]);

        if (option->choices != NULL)
          g_string_replace (type, " ", ", ", 0);
        add_row (entry, name, type->str, option->required ? "required" : option->default_value,
                 option->summary != NULL ? option->summary : "");
      }
}

static void
add_property (Entry *entry, GParamSpec *property)
{
  const GValue *default_value = g_param_spec_get_default_value (property);
  g_autoptr (GString) type = g_string_new (NULL);
  g_auto (GValue) text = G_VALUE_INIT;

  g_value_init (&text, G_TYPE_STRING);
  if (G_IS_PARAM_SPEC_ENUM (property))
    {
      GEnumClass *choices = G_PARAM_SPEC_ENUM (property)->enum_class;

      for (guint i = 0; i < choices->n_values; i++)
        g_string_append_printf (type, "%s%s", i > 0 ? ", " : "", choices->values[i].value_nick);
      g_value_set_string (&text, g_enum_get_value (choices, g_value_get_enum (default_value))->value_nick);
    }
  else if (G_IS_PARAM_SPEC_BOOLEAN (property))
    {
      g_string_assign (type, "true or false");
      g_value_set_string (&text, g_value_get_boolean (default_value) ? "true" : "false");
    }
  else if (g_value_transform (default_value, &text))
    g_string_assign (type, G_IS_PARAM_SPEC_STRING (property)             ? "text"
                           : property->flags & DROVER_PARAM_MILLISECONDS ? "duration"
                                                                         : "number");

  if (type->len > 0)
    add_row (entry, property->name, type->str, g_value_get_string (&text),
             g_param_spec_get_blurb (property) != NULL ? g_param_spec_get_blurb (property) : "");
}

static void
add_type_options (Entry *entry, GType type)
{
  g_autoptr (GTypeClass) klass = G_TYPE_IS_OBJECT (type) ? g_type_class_ref (type) : NULL;

  if (klass != NULL && DROVER_IS_ENDPOINT_CLASS (klass))
    add_option_table (entry, DROVER_ENDPOINT_CLASS (klass)->options);
  else if (klass != NULL && DROVER_IS_LANGUAGE_CLASS (klass))
    add_option_table (entry, DROVER_LANGUAGE_CLASS (klass)->options);
  else if (klass != NULL)
    {
      g_autofree GParamSpec **properties = g_object_class_list_properties (G_OBJECT_CLASS (klass), NULL);

      for (GParamSpec **property = properties; *property != NULL; property++)
        if (((*property)->flags & (G_PARAM_WRITABLE | G_PARAM_CONSTRUCT_ONLY)) == G_PARAM_WRITABLE
            && !g_str_equal ((*property)->name, "id"))
          add_property (entry, *property);
    }
}

static void
add_built_in_entries (GPtrArray *entries)
{
  DroverTopic topic;
  Entry *entry;

  for (guint i = 0; drover_catalog_get_topic (i, &topic); i++)
    {
      entry = add_entry (entries, topic.is_step ? "step" : "options", topic.name, topic.summary);
      if (g_str_equal (topic.name, "context"))
        set_prefix (entry, "drover.", "");
      add_option_table (entry, topic.options);
      if (topic.has_expression)
        add_row (entry, "simple", "value", "required", "The expression; alternatively use constant or expression");
      if (topic.has_steps)
        add_row (entry, "steps", "value", NULL, "The nested steps; by default all steps that follow this one");
    }

  entry = add_entry (entries, "options", "threadpool",
                     "The default thread pool profile; drover.threadpool.config[ID].KEY configures a named one");
  set_prefix (entry, "drover.", "threadpool");
  add_type_options (entry, DROVER_TYPE_THREAD_POOL_PROFILE);

  entry = add_entry (
      entries, "strategy", "default",
      "Drains routes, services and pools within one deadline; camel.main.shutdown-KEY also sets these options");
  set_prefix (entry, "drover.", "shutdown");
  add_type_options (entry, DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY);
}

static void
add_plugins (GPtrArray *entries, DroverPluginLoader *loader, const GEnumValue *kind, const char *name_filter)
{
  g_auto (GStrv) names = drover_plugin_loader_list (loader, kind->value);

  for (char **name = names; *name != NULL; name++)
    {
      g_autoptr (GError) error = NULL;
      DroverPlugin *plugin = name_filter == NULL || g_ascii_strcasecmp (name_filter, *name) == 0
                                 ? drover_plugin_loader_load (loader, kind->value, *name, &error)
                                 : NULL;
      Entry *entry = add_entry (entries, kind->value_nick, *name,
                                plugin != NULL  ? drover_plugin_get_summary (plugin)
                                : error != NULL ? error->message
                                                : "");

      entry->is_broken = error != NULL;
      if (kind->value == DROVER_PLUGIN_KIND_POOL || kind->value == DROVER_PLUGIN_KIND_INTERCEPTOR)
        set_prefix (entry, "drover.threadpool.", *name);
      else if (kind->value == DROVER_PLUGIN_KIND_STRATEGY)
        set_prefix (entry, "drover.", "shutdown");
      else if (kind->value == DROVER_PLUGIN_KIND_MANAGEMENT)
        {
          set_prefix (entry, "drover.management.", *name);
          add_row (entry, "enabled", "true or false", NULL,
                   "Whether the plugin is enabled; setting any of its other options also enables it");
        }
      if (plugin != NULL)
        add_type_options (entry, drover_plugin_get_provided_type (plugin));
    }
}

static int
compare_kinds (gconstpointer left, gconstpointer right)
{
  return strcmp ((*(Entry *const *) left)->kind, (*(Entry *const *) right)->kind);
}

/* Returns the entry under which the reference lists the options of @entry. Among components with identical options,
 * that is the one with the shortest scheme. */
static const Entry *
find_table_owner (GPtrArray *entries, const Entry *entry)
{
  const Entry *owner = NULL;

  if (!g_str_equal (entry->kind, "component") || entry->rows->len == 0)
    return entry;

  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *other = entries->pdata[i];

      if (g_str_equal (other->kind, entry->kind) && g_string_equal (other->rows, entry->rows)
          && (owner == NULL || strlen (other->name) < strlen (owner->name)))
        owner = other;
    }

  return owner;
}

static void
print_entry (const Entry *entry, const Entry *table_owner, gboolean with_options)
{
  if (as_markdown && table_owner != entry)
    printf ("\n## %s (%s)\n%s. It has the options of [%s](#%s-component).\n", entry->name, entry->kind, entry->summary,
            table_owner->name, table_owner->name);
  else if (as_markdown)
    printf ("\n## %s (%s)\n%s.\n%s%s", entry->name, entry->kind, entry->summary,
            entry->rows->len > 0 ? "\n| Option | Type | Default | Description |\n|---|---|---|---|\n" : "",
            entry->rows->str);
  else if (with_options)
    printf ("%s (%s): %s\n%s", entry->name, entry->kind, entry->summary, entry->rows->str);
  else
    printf ("%-10s %-14s %s\n", entry->kind, entry->name, entry->summary);
}

ExitStatus
command_inspect (int argc, char **argv)
{
  const GOptionEntry options[] = {
    { "markdown", 0, 0, G_OPTION_ARG_NONE, &as_markdown, "Writes the whole reference as Markdown" },
    G_OPTION_ENTRY_NULL,
  };
  g_auto (Arguments) arguments = { NULL };
  g_autoptr (GError) error = NULL;

  if (!arguments_parse (&arguments, argc, argv, "[NAME]",
                        "Lists the plugins, steps and option groups, or shows the options of one.", options))
    return EXIT_BAD_INPUT;
  if (arguments.operands != NULL && arguments.operands[1] != NULL)
    return print_error (EXIT_BAD_INPUT, "drover inspect: unexpected argument \"%s\"; expected at most one NAME",
                        arguments.operands[1]);

  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GPtrArray) entries = g_ptr_array_new_with_free_func (entry_free);
  g_autoptr (GPtrArray) names = g_ptr_array_new_null_terminated (0, NULL, TRUE);
  g_autoptr (GEnumClass) kinds = g_type_class_ref (DROVER_TYPE_PLUGIN_KIND);
  const char *name_filter = arguments.operands != NULL ? arguments.operands[0] : NULL;
  ExitStatus status = EXIT_CLEAN;
  guint match_count = 0;

  if (!drover_context_load (context, NULL, (const char *const *) arguments.options->pdata, &error))
    return print_error (EXIT_BAD_INPUT, "%s", error->message);

  add_built_in_entries (entries);
  for (guint i = 0; i < kinds->n_values; i++)
    add_plugins (entries, drover_context_get_plugin_loader (context), &kinds->values[i], name_filter);
  g_ptr_array_sort (entries, compare_kinds);

  if (as_markdown)
    puts (
        "# Reference\n\n`drover inspect --markdown` generates this page from the option tables that the parser uses.");

  for (guint i = 0; i < entries->len; i++)
    {
      Entry *entry = entries->pdata[i];

      g_ptr_array_add (names, entry->name);
      if (name_filter != NULL && g_ascii_strcasecmp (name_filter, entry->name) != 0)
        continue;

      match_count++;
      if (entry->is_broken)
        status = print_error (EXIT_BAD_INPUT, "%s", entry->summary);
      else
        print_entry (entry, name_filter != NULL ? entry : find_table_owner (entries, entry), name_filter != NULL);
    }

  g_autofree char *unknown =
      match_count == 0 ? drover_describe_unknown ("name", name_filter, (const char *const *) names->pdata) : NULL;

  return unknown != NULL ? print_error (EXIT_BAD_INPUT, "drover inspect: %s", unknown) : status;
}
