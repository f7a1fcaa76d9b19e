/* drover plugin: dispatches to `new` or `test`. */

#include "plugin.h"

static const char usage[] = "Usage: drover plugin new pool|strategy|component|processor NAME\n"
                            "       drover plugin test [--help] NAME|FILE";

ExitStatus
command_plugin (int argc, char **argv)
{
  const char *action = argc > 1 ? argv[1] : "";

  if (g_str_equal (action, "new"))
    return plugin_new (argc - 1, argv + 1);
  if (g_str_equal (action, "test"))
    return plugin_test (argc - 1, argv + 1);
  if (g_str_equal (action, "--help") || g_str_equal (action, "-h"))
    return puts (usage) < 0;

  return print_error (EXIT_BAD_INPUT, "%s", usage);
}
