/* drover plugin test: runs the conformance suite and prints TAP. Each test case (a "rule" on the command line) runs in
 * its own drover-conformance process, so that a crash or a hang fails only that case. */

#include "plugin.h"

#include <signal.h>
#include <sys/wait.h>

/* Test cases mostly wait, so this does not depend on the CPU count. */
constexpr int MAX_CONCURRENT_CASES = 8;

/* Only the last lines of a failed case's standard error are printed, since they give the cause. */
constexpr guint MAX_DIAGNOSTIC_LINES = 20;

typedef struct
{
  char *program;
  char *kind;
  char *name;
  char *traits;
  char *uri;
  char *pattern;
  int timeout;
  char **operands;
} TestRun;

static void
test_run_clear (TestRun *self)
{
  g_free (self->program);
  g_free (self->kind);
  g_free (self->name);
  g_free (self->traits);
  g_free (self->uri);
  g_free (self->pattern);
  g_strfreev (self->operands);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (TestRun, test_run_clear)

typedef struct
{
  const TestRun *test_run;
  const char *name;
} TestCase;

/* Runs drover-conformance with the GTest @flag and its argument @test_path, which may be NULL. Returns its standard
 * output, or NULL if it failed. */
static char *
run_suite (const TestRun *self, const char *flag, const char *test_path, GError **error)
{
  g_autofree char *timeout = g_strdup_printf ("%d", self->timeout);
  const char *argv[] = {
    self->program, self->kind, self->name, self->traits, self->uri, timeout, flag, test_path, NULL
  };
  g_autofree char *output = NULL;
  g_autofree char *error_output = NULL;
  int status;

  if (!g_spawn_sync (NULL, (char **) argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, &error_output, &status, error))
    return NULL;
  if (status == 0)
    return g_steal_pointer (&output);

  if (WIFSIGNALED (status) && WTERMSIG (status) == SIGALRM)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_FAILED, "%stimed out after %d s (--timeout)", error_output,
                 self->timeout);
  else if (*g_strstrip (error_output) != '\0')
    g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_FAILED, error_output);
  else
    g_spawn_check_wait_status (status, error);
  return NULL;
}

static gpointer
run_test_case (gpointer data, GError **error)
{
  const TestCase *test_case = data;

  g_free (run_suite (test_case->test_run, "-p", test_case->name, error));
  return NULL;
}

static gboolean
resolve_plugin_file (TestRun *self, const char *path, DroverPluginKind *kind)
{
  g_autoptr (GEnumClass) kinds = g_type_class_ref (DROVER_TYPE_PLUGIN_KIND);
  g_autofree char *file = g_path_get_basename (path);
  g_autofree char *directory = g_path_get_dirname (path);
  g_auto (GStrv) parts = g_strsplit (file, "-", 3);
  const GEnumValue *found = g_strv_length (parts) == 3 ? g_enum_get_value_by_nick (kinds, parts[1]) : NULL;

  if (found == NULL || !g_str_equal (parts[0], "drover") || !g_str_has_suffix (parts[2], ".so"))
    return !print_error (EXIT_BAD_INPUT, "%s: a plugin file must be named drover-KIND-NAME.so", path);
  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    return !print_error (EXIT_BAD_INPUT, "%s: no such file", path);
  if (strchr (directory, G_SEARCHPATH_SEPARATOR) != NULL)
    return !print_error (EXIT_BAD_INPUT, "%s: the path of a plugin directory must not contain a colon", path);

  *kind = found->value;
  self->kind = g_strdup (found->value_nick);
  self->name = g_strndup (parts[2], strlen (parts[2]) - strlen (".so"));
  return g_setenv ("DROVER_PLUGIN_PATH", directory, TRUE);
}

static gboolean
resolve_plugin_name (TestRun *self, const char *name, DroverPluginLoader *loader, DroverPluginKind *kind)
{
  g_autoptr (GEnumClass) kinds = g_type_class_ref (DROVER_TYPE_PLUGIN_KIND);
  g_autoptr (GStrvBuilder) known = g_strv_builder_new ();

  self->name = g_ascii_strdown (name, -1);
  for (const GEnumValue *candidate = kinds->values; candidate->value_nick != NULL; candidate++)
    {
      g_auto (GStrv) names = drover_plugin_loader_list (loader, candidate->value);

      g_strv_builder_addv (known, (const char **) names);
      if (!g_strv_contains ((const char *const *) names, self->name))
        continue;
      if (self->kind != NULL)
        return !print_error (EXIT_BAD_INPUT,
                             "drover plugin test: a %s and a %s are both named %s; pass the plugin file instead",
                             self->kind, candidate->value_nick, name);

      *kind = candidate->value;
      self->kind = g_strdup (candidate->value_nick);
    }

  g_auto (GStrv) all = g_strv_builder_end (known);
  g_autofree char *unknown = drover_describe_unknown ("plugin", name, (const char *const *) all);

  return self->kind != NULL || !print_error (EXIT_BAD_INPUT, "drover plugin test: %s", unknown);
}

/* Sets self->kind and self->name from @operand, a plugin's name or file, and loads it. Prints its own errors. */
static gboolean
resolve_plugin (TestRun *self, const char *operand)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (GError) error = NULL;
  gboolean is_file = strchr (operand, '/') != NULL || g_str_has_suffix (operand, ".so");
  DroverPluginKind kind = DROVER_PLUGIN_KIND_POOL;

  if (!(is_file ? resolve_plugin_file (self, operand, &kind) : resolve_plugin_name (self, operand, loader, &kind)))
    return FALSE;

  return drover_plugin_loader_load (loader, kind, self->name, &error) != NULL
         || !print_error (EXIT_BAD_INPUT, "drover plugin test: %s", error->message);
}

/* Waits for a test case and prints its TAP result. Returns whether it passed. */
static gboolean
report_result (guint number, const char *name, DroverFuture *future)
{
  g_autoptr (GError) error = NULL;
  gboolean passed = drover_future_wait (future, -1, NULL, &error);
  g_autofree char *cause = g_utf8_make_valid (passed ? "" : error->message, -1);
  g_auto (GStrv) lines = g_strsplit (cause, "\n", -1);
  guint count = g_strv_length (lines);

  printf ("%s %u - %s\n", passed ? "ok" : "not ok", number, name);
  for (char **line = lines + count - MIN (count, MAX_DIAGNOSTIC_LINES); *line != NULL; line++)
    if (**line != '\0' && !g_str_equal (*line, "**"))
      printf ("#   %s\n", *line);
  fflush (stdout);
  return passed;
}

/* @lines is the output of `drover-conformance -l`. A test path is /PREFIX/NAME, and --rule is matched against NAME. */
static ExitStatus
run_test_cases (const TestRun *self, char **lines)
{
  g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (NULL);
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  g_autoptr (GError) error = NULL;
  guint failure_count = 0;

  g_autoptr (DroverExecutor) pool =
      drover_executor_manager_create_fixed_pool (manager, "rules", MAX_CONCURRENT_CASES, &error);

  for (char **line = lines; *line != NULL && error == NULL; line++)
    if (**line == '/' && (self->pattern == NULL || g_pattern_match_simple (self->pattern, strchr (*line + 1, '/') + 1)))
      {
        DroverFuture *future = drover_executor_submit (
            pool, run_test_case, g_memdup2 (&(TestCase){ self, *line }, sizeof (TestCase)), g_free, &error);

        if (future != NULL)
          g_ptr_array_add (futures, future);
        g_ptr_array_add (names, strchr (*line + 1, '/') + 1);
      }

  if (names->len > 0)
    printf ("1..%u\n", names->len);
  for (guint i = 0; i < futures->len; i++)
    failure_count += !report_result (i + 1, names->pdata[i], futures->pdata[i]);
  drover_executor_manager_drain (manager, -1, NULL, NULL);

  if (error != NULL)
    return print_error (EXIT_FAILED, "drover plugin test: %s", error->message);
  if (names->len == 0)
    return print_error (EXIT_BAD_INPUT, "drover plugin test: no rule applies to the %s %s (--rule=%s)", self->kind,
                        self->name, self->pattern != NULL ? self->pattern : "*");

  printf ("# The %s %s fails %u of %u rules\n", self->kind, self->name, failure_count, names->len);
  return failure_count > 0 ? EXIT_FAILED : EXIT_CLEAN;
}

ExitStatus
plugin_test (int argc, char **argv)
{
  g_auto (TestRun) test_run = { .timeout = 30 };
  g_autoptr (GOptionContext) parser = g_option_context_new ("test NAME|FILE");
  g_autoptr (GError) error = NULL;
  const GOptionEntry entries[] = {
    { "rule", 0, 0, G_OPTION_ARG_STRING, &test_run.pattern, "Runs only the test cases that match, such as 'shutdown/*'",
      "PATTERN" },
    { "timeout", 0, 0, G_OPTION_ARG_INT, &test_run.timeout, "The timeout of each test case (default: 30)", "SECONDS" },
    { "traits", 0, 0, G_OPTION_ARG_STRING, &test_run.traits,
      "The pool's optional capabilities to test: ordered, grows, times-out, helps; or queueless if, like virtual, "
      "it starts each task immediately; or external-threads if another runtime owns its threads",
      "WORD,…" },
    { "uri", 0, 0, G_OPTION_ARG_STRING, &test_run.uri,
      "The component's endpoint to consume from and send to; without it only its declarations are tested", "URI" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &test_run.operands },
    G_OPTION_ENTRY_NULL,
  };

  g_option_context_set_summary (parser,
                                "Runs the conformance suite on a plugin, and reports each test case that fails.");
  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error))
    return print_error (EXIT_BAD_INPUT, "drover plugin test: %s", error->message);
  if (test_run.operands == NULL || test_run.operands[1] != NULL)
    return print_error (EXIT_BAD_INPUT, "drover plugin test: expected exactly one plugin NAME or FILE");
  if (test_run.timeout <= 0)
    return print_error (EXIT_BAD_INPUT, "drover plugin test: --timeout must be at least 1, not %d", test_run.timeout);
  if (!resolve_plugin (&test_run, test_run.operands[0]))
    return EXIT_BAD_INPUT;

  test_run.program = get_helper_path ("drover-conformance", &error);
  if (test_run.program == NULL)
    return print_error (EXIT_FAILED, "drover plugin test: %s", error->message);

  test_run.traits = test_run.traits != NULL ? test_run.traits : g_strdup ("");
  test_run.uri = test_run.uri != NULL ? test_run.uri : g_strdup ("");

  g_autofree char *list = run_suite (&test_run, "-l", NULL, &error);
  g_auto (GStrv) lines = list != NULL ? g_strsplit (list, "\n", -1) : NULL;

  return list != NULL ? run_test_cases (&test_run, lines)
                      : print_error (EXIT_BAD_INPUT, "drover plugin test: %s", error->message);
}
