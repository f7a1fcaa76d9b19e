/* drover plugin new: generates a plugin project from the templates, which are compiled in as GResources. */

#include "plugin.h"

#include <errno.h>
#include <glib/gstdio.h>

static const char *const kinds[] = { "pool", "strategy", "component", "processor", NULL };

typedef struct
{
  const char *kind;
  const char *name;
} Project;

/* Replaces one placeholder. The project's name gets the case style of the matched word: my-pool, my_pool_, MyPool or
 * MY_POOL. */
static gboolean
replace_placeholder (const GMatchInfo *match, GString *result, gpointer data)
{
  const Project *project = data;
  g_autofree char *word = g_match_info_fetch (match, 0);

  if (g_str_equal (word, "@KIND@") || g_str_equal (word, "template"))
    {
      g_string_append (result, *word == '@' ? project->kind : project->name);
      return FALSE;
    }

  if (g_str_equal (word, "@ARGUMENTS@"))
    {
      if (g_str_equal (project->kind, "component"))
        g_string_append_printf (result, "'--uri=%s:test', ", project->name);
      return FALSE;
    }

  gboolean is_camel_case = g_str_equal (word, "Template");

  for (const char *letter = project->name; *letter != '\0'; letter++)
    {
      gboolean is_upper_case = is_camel_case ? letter == project->name || letter[-1] == '-' : *word == 'T';

      if (*letter != '-')
        g_string_append_c (result, is_upper_case ? g_ascii_toupper (*letter) : *letter);
      else if (!is_camel_case)
        g_string_append_c (result, '_');
    }

  g_string_append (result, *word == 't' ? "_" : "");
  return FALSE;
}

static gboolean
write_file (Project *project, const char *template, const char *file, GError **error)
{
  g_autofree char *resource = g_strconcat ("/drover/templates/", template, NULL);
  g_autofree char *path = g_build_filename (project->name, file, NULL);
  g_autoptr (GBytes) content = g_resources_lookup_data (resource, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
  g_autoptr (GRegex) placeholders =
      g_regex_new ("@KIND@|@ARGUMENTS@|template_?|Template|TEMPLATE", G_REGEX_DEFAULT, 0, NULL);
  g_autofree char *text = g_regex_replace_eval (placeholders, g_bytes_get_data (content, NULL), -1, 0, 0,
                                                replace_placeholder, project, NULL);

  return g_file_set_contents (path, text, -1, error);
}

ExitStatus
plugin_new (int argc, char **argv)
{
  if (argc == 2 && g_str_equal (argv[1], "--help"))
    return command_plugin (argc, argv);
  if (argc != 3)
    return print_error (EXIT_BAD_INPUT,
                        "drover plugin new: expected a KIND (pool, strategy, component or processor) and a NAME");

  Project project = { argv[1], argv[2] };
  g_autofree char *template = g_strconcat (project.kind, ".c", NULL);
  g_autofree char *source = g_strconcat (project.name, ".c", NULL);
  g_autofree char *unknown = drover_describe_unknown ("kind", project.kind, kinds);
  g_autoptr (GError) error = NULL;

  if (!g_strv_contains (kinds, project.kind))
    return print_error (EXIT_BAD_INPUT, "drover plugin new: %s", unknown);
  if (!g_regex_match_simple ("\\A[a-z][a-z0-9]*(-[a-z0-9]+)*\\z", project.name, G_REGEX_DEFAULT, 0))
    return print_error (
        EXIT_BAD_INPUT,
        "drover plugin new: invalid name \"%s\"; use lower-case letters and digits, with hyphens between words",
        project.name);
  if (g_mkdir (project.name, 0777) != 0)
    return print_error (EXIT_FAILED, "drover plugin new: cannot create directory %s: %s", project.name,
                        g_strerror (errno));
  if (!write_file (&project, template, source, &error)
      || !write_file (&project, "meson.build.in", "meson.build", &error))
    return print_error (EXIT_FAILED, "drover plugin new: %s", error->message);

  printf ("Wrote %s/%s. Next:\n  cd %s && meson setup build && meson test -C build\n"
          "  DROVER_PLUGIN_PATH=$PWD/build drover inspect %s\n",
          project.name, source, project.name, project.name);
  return EXIT_CLEAN;
}
