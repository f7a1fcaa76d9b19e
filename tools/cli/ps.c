/* drover ps: lists this user's running instances. */

#include "../remote/instance.h"
#include "../remote/text.h"
#include "command.h"

static GVariant *
build_row (Instance *instance)
{
  g_auto (GVariantDict) values = G_VARIANT_DICT_INIT (instance->context);
  g_autofree char *socket = g_utf8_make_valid (instance->socket, -1);

  if (instance->context == NULL)
    g_variant_dict_insert (&values, "State", "s", "silent");
  g_variant_dict_insert (&values, "Pid", "u", instance->pid);
  g_variant_dict_insert (&values, "Socket", "s", socket);
  return g_variant_ref_sink (g_variant_dict_end (&values));
}

ExitStatus
command_ps (int argc, char **argv)
{
  static const Column columns[] = {
    { "PID", "Pid", COLUMN_NUMBER },
    { "NAME", "Name" },
    { "STATE", "State" },
    { "READY", "Ready" },
    { "UP", "Uptime", COLUMN_MILLISECONDS },
    { "ROUTES", "Routes", COLUMN_NUMBER },
    { "POOLS", "Pools", COLUMN_NUMBER },
    { "STORED", "Stored", COLUMN_NUMBER },
    { NULL },
  };
  gboolean as_json = FALSE;
  const GOptionEntry entries[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Writes JSON, with each instance's socket" },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) parser = g_option_context_new (NULL);
  g_autoptr (GError) error = NULL;

  g_option_context_set_summary (parser, "Lists this user's running instances, and removes the sockets of dead ones.");
  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error))
    return print_gerror (error);
  if (argc > 1)
    return print_error (EXIT_BAD_INPUT, "drover ps: unexpected argument \"%s\"; see --help", argv[1]);

  g_autoptr (GPtrArray) instances = instances_list ();
  g_autoptr (GPtrArray) rows = g_ptr_array_new_with_free_func ((GDestroyNotify) g_variant_unref);

  for (guint i = 0; i < instances->len; i++)
    {
      if (instance_connect (instances->pdata[i], &error) || error->code != DROVER_ERROR_NOT_FOUND)
        g_ptr_array_add (rows, build_row (instances->pdata[i]));
      g_clear_error (&error);
    }

  print_table (columns, rows, as_json);
  return EXIT_CLEAN;
}
