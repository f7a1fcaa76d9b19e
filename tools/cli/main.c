/* The entry point of drover: dispatches to a subcommand. */

#include "command.h"

#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

static const struct
{
  const char *name;
  ExitStatus (*run) (int argc, char **argv);
  const char *summary;
} commands[] = {
  { "run", command_run, "Runs route files until SIGTERM, SIGINT or a limit, and then drains" },
  { "check", command_check, "Loads and validates route files without starting them" },
  { "ps", command_ps, "Lists the running instances" },
  { "top", command_top, "Shows a running instance's pools, routes and shutdown progress, live" },
  { "ctl", command_ctl, "Inspects, configures, reloads or stops a running instance" },
  { "store", command_store, "Lists, shows, replays or removes stored messages" },
  { "graph", command_graph, "Draws routes, their endpoints and their pools, as Mermaid or DOT" },
  { "inspect", command_inspect, "Shows the plugins and steps, with their options" },
  { "plugin", command_plugin, "Generates a plugin project, or tests a plugin" },
};

/* Returns the path of the program @name in the directory of this executable. */
char *
get_helper_path (const char *name, GError **error)
{
  g_autofree char *command = g_file_read_link ("/proc/self/exe", error);
  g_autofree char *directory = command != NULL ? g_path_get_dirname (command) : NULL;

  return directory != NULL ? g_build_filename (directory, name, NULL) : NULL;
}

static ExitStatus
print_usage (FILE *stream, ExitStatus status)
{
  fputs ("Usage: drover COMMAND [--help] …\n\n", stream);
  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    fprintf (stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
  fputs ("\nExit status: 0 clean, 1 failure, 2 bad usage or configuration, 3 stopped with work abandoned\n", stream);
  return status;
}

/* Opens /dev/null on each closed standard descriptor. Otherwise the next file opened would get that number, and the log
 * would be written into it. */
static gboolean
reserve_standard_descriptors (void)
{
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    if (fcntl (descriptor, F_GETFD) < 0 && open ("/dev/null", O_RDWR) != descriptor)
      return FALSE;

  return TRUE;
}

int
main (int argc, char **argv)
{
  const char *names[G_N_ELEMENTS (commands) + 1] = { NULL };

  /* Route files, arguments and logs are always UTF-8. Dates and numbers keep the C locale, to match Camel's output. */
  setlocale (LC_CTYPE, "C.UTF-8");

  if (!reserve_standard_descriptors ())
    return EXIT_FAILED;
  if (argc < 2)
    return print_usage (stderr, EXIT_BAD_INPUT);
  if (g_str_equal (argv[1], "--help") || g_str_equal (argv[1], "-h") || g_str_equal (argv[1], "help"))
    return print_usage (stdout, EXIT_CLEAN);
  if (g_str_equal (argv[1], "--version"))
    return puts ("drover " DROVER_VERSION) < 0;

  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_str_equal (argv[1], names[i] = commands[i].name))
      {
        g_autofree char *name = g_strconcat ("drover ", names[i], NULL);

        g_set_prgname (name);
        return commands[i].run (argc - 1, argv + 1);
      }

  g_autofree char *message = drover_describe_unknown ("command", argv[1], names);

  return print_error (EXIT_BAD_INPUT, "drover: %s", message);
}
