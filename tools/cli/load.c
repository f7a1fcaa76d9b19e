/* Parses the common command-line arguments, and loads and validates the route files that they name. */

#include "command.h"

void
arguments_clear (Arguments *arguments)
{
  g_clear_pointer (&arguments->options, g_ptr_array_unref);
  g_strfreev (arguments->operands);
}

/* @operands is their placeholder in --help. @entries, the subcommand's own flags, may be NULL. Prints its errors. */
gboolean
arguments_parse (Arguments *arguments, int argc, char **argv, const char *operands, const char *summary,
                 const GOptionEntry *entries)
{
  g_autoptr (GOptionContext) parser = g_option_context_new (operands);
  g_autoptr (GError) error = NULL;
  char **options = NULL;
  const GOptionEntry common[] = {
    { "property", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &options,
      "Sets an option or a placeholder, overriding files and the environment", "KEY=VALUE" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->operands },
    G_OPTION_ENTRY_NULL,
  };

  g_option_context_set_summary (parser, summary);
  g_option_context_add_main_entries (parser, common, NULL);
  if (entries != NULL)
    g_option_context_add_main_entries (parser, entries, NULL);

  if (!g_option_context_parse (parser, &argc, &argv, &error))
    return !print_error (EXIT_BAD_INPUT, "%s: %s", g_get_prgname (), error->message);

  arguments->options = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  for (char **option = options; option != NULL && *option != NULL; option++)
    g_ptr_array_add (arguments->options, *option);
  g_free (options);
  return TRUE;
}

/* Prints its own errors. */
gboolean
load_routes (DroverContext *context, Arguments *arguments)
{
  g_autoptr (GError) error = NULL;

  if (arguments->operands == NULL)
    return !print_error (EXIT_BAD_INPUT, "%s: expected a route file or directory; see --help", g_get_prgname ());

  if (!drover_context_load_application (context, (const char *const *) arguments->operands,
                                        (const char *const *) arguments->options->pdata, &error)
      || !drover_context_check (context, &error))
    return !print_error (EXIT_BAD_INPUT, "%s", error->message);

  g_autoptr (GPtrArray) routes = drover_controller_list (drover_context_get_controller (context));

  return routes->len > 0 || !print_error (EXIT_BAD_INPUT, "%s: no routes found", arguments->operands[0]);
}
