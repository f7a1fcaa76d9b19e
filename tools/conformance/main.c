/* drover-conformance: the GLib test program that `drover plugin test` runs. It is separate from the command because it
 * interposes pthread_create (), and because a failed test case aborts the process. */

#include "failure-report.h"
#include "suite.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum
{
  ARGUMENT_KIND = 1,
  ARGUMENT_NAME,
  ARGUMENT_TRAITS,
  ARGUMENT_URI,
  ARGUMENT_TIMEOUT,
  N_ARGUMENTS,
};

static const char *plugin_name;
static DroverPluginKind plugin_kind;
static GType expected_type;
static guint timeout_seconds;

void
add_test_case (const char *name, const char *case_name, GTestFunc func)
{
  g_autofree char *path = g_strconcat ("/", name, "/", case_name, NULL);

  g_test_add_func (path, func);
}

static void
set_alarm (void)
{
  alarm (timeout_seconds);
}

static void
test_type (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (GObject) object = NULL;
  DroverPlugin *plugin = drover_plugin_loader_load (loader, plugin_kind, plugin_name, NULL);

  /* A component derives from either of two classes. */
  if (plugin != NULL && plugin_kind == DROVER_PLUGIN_KIND_COMPONENT
      && g_type_is_a (drover_plugin_get_provided_type (plugin), DROVER_TYPE_COMPONENT))
    expected_type = DROVER_TYPE_COMPONENT;

  assert_succeeds (object = drover_plugin_loader_create (loader, plugin_kind, plugin_name, expected_type, &error));
  g_assert_nonnull (drover_plugin_get_summary (plugin));
}

static void
test_empty_exchange (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GObject) object = drover_plugin_loader_create (loader, plugin_kind, plugin_name, expected_type, NULL);
  g_autoptr (GError) error = NULL;

  g_assert_nonnull (object);

  gboolean succeeded = DROVER_PROCESSOR_GET_CLASS (object)->process (DROVER_PROCESSOR (object), exchange, &error);

  g_assert_false (g_error_matches (error, DROVER_ERROR, DROVER_ERROR_PLUGIN));
  g_assert_true (succeeded == (error == NULL));
}

static gboolean
parse_capabilities (const char *text, Capabilities *capabilities)
{
  /* In the order of the Capabilities bits. The first is inverted: CAPABILITY_QUEUES is set unless "queueless" is
   * given. */
  static const char *const trait_names[] = { "queueless", "ordered",          "grows", "times-out",
                                             "helps",     "external-threads", NULL };
  g_auto (GStrv) words = g_strsplit (text, ",", -1);

  *capabilities = 0;
  for (char **word = words; *word != NULL; word++)
    {
      g_autofree char *unknown_message = drover_describe_unknown ("trait", *word, trait_names);

      if (!g_strv_contains (trait_names, *word))
        return fprintf (stderr, "%s\n", unknown_message) < 0;
      for (guint bit = 0; trait_names[bit] != NULL; bit++)
        *capabilities |= g_str_equal (trait_names[bit], *word) << bit;
    }

  *capabilities ^= CAPABILITY_QUEUES;
  if (g_str_equal (plugin_name, "virtual"))
    *capabilities &= ~CAPABILITY_QUEUES;
  return TRUE;
}

int
main (int argc, char **argv)
{
  static Factory factory;

  g_test_init (&argc, &argv, NULL);

  /* Some test cases force a shutdown, which logs a warning, so warnings are not fatal. */
  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_ERROR);

  g_autoptr (GEnumClass) kinds = g_type_class_ref (DROVER_TYPE_PLUGIN_KIND);
  const GEnumValue *kind = argc == N_ARGUMENTS ? g_enum_get_value_by_nick (kinds, argv[ARGUMENT_KIND]) : NULL;

  if (kind == NULL)
    {
      fputs ("This program is run by: drover plugin test NAME|FILE\n", stderr);
      return 2;
    }

  factory.name = plugin_name = argv[ARGUMENT_NAME];
  if (!parse_capabilities (argv[ARGUMENT_TRAITS], &factory.capabilities))
    return 2;

  plugin_kind = kind->value;
  timeout_seconds = g_ascii_strtoull (argv[ARGUMENT_TIMEOUT], NULL, 10);
  setrlimit (RLIMIT_CORE, &(struct rlimit){ 0 });
  pthread_atfork (NULL, NULL, set_alarm);
  set_alarm ();

  add_test_case (plugin_name, "plugin/has-a-summary-and-the-type-for-its-kind", test_type);
  switch (plugin_kind)
    {
    case DROVER_PLUGIN_KIND_POOL:
      expected_type = DROVER_TYPE_THREAD_POOL_FACTORY;
      failure_report_install ();
      conformance_add_tests (&factory);
      break;
    case DROVER_PLUGIN_KIND_INTERCEPTOR:
      expected_type = DROVER_TYPE_TASK_INTERCEPTOR;
      interceptor_add_tests (plugin_name);
      break;
    case DROVER_PLUGIN_KIND_STRATEGY:
      expected_type = DROVER_TYPE_SHUTDOWN_STRATEGY;
      strategy_add_tests (plugin_name);
      break;
    case DROVER_PLUGIN_KIND_COMPONENT:
      expected_type = DROVER_TYPE_ENDPOINT;
      component_add_tests (plugin_name, argv[ARGUMENT_URI]);
      break;
    case DROVER_PLUGIN_KIND_PROCESSOR:
      expected_type = DROVER_TYPE_PROCESSOR;
      add_test_case (plugin_name, "process/an-empty-message-succeeds-or-sets-an-error", test_empty_exchange);
      break;
    default:
      fprintf (stderr, "the conformance suite has no test cases for the plugin kind \"%s\"\n", kind->value_nick);
      return 2;
    }

  return g_test_run ();
}
