/* drover top: executes drover-top, which is a separate program so that the other subcommands do not load ncurses. */

#include "command.h"

#include <unistd.h>

ExitStatus
command_top (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *program = get_helper_path ("drover-top", &error);

  if (program == NULL)
    return print_error (EXIT_FAILED, "drover top: %s", error->message);

  execv (program, argv);
  return print_error (EXIT_FAILED, "drover top: cannot execute %s: %s; it is built only if ncurses is available",
                      program, g_strerror (errno));
}
