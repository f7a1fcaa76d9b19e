/* drover check: loads and validates route files without starting them. */

#include "command.h"

ExitStatus
command_check (int argc, char **argv)
{
  g_auto (Arguments) arguments = { NULL };

  if (!arguments_parse (&arguments, argc, argv, "FILE|DIR…", "Loads and validates route files without starting them.",
                        NULL))
    return EXIT_BAD_INPUT;

  log_writer_install (FALSE);

  g_autoptr (DroverContext) context = drover_context_new ();

  if (!load_routes (context, &arguments))
    return EXIT_BAD_INPUT;

  g_autoptr (GPtrArray) routes = drover_controller_list (drover_context_get_controller (context));

  printf ("%u %s valid\n", routes->len, routes->len == 1 ? "route is" : "routes are");
  return EXIT_CLEAN;
}
