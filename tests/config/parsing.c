/* Tests the parsing of options, placeholders and values, through their effect on a route or a thread pool profile. */

#include "route-fixture.h"

static char *
expand_placeholders (RouteFixture *fixture, const char *text)
{
  g_autofree char *route = g_strdup_printf ("- route: {id: r, from: {uri: 'direct:r', steps: [{setBody: {constant: "
                                            "{expression: '%s', trim: false}}}, {process: record}]}}",
                                            text);

  fixture_start (fixture, route);
  fixture_send (fixture, "direct:r", "");
  fixture_perform (fixture, "r", DROVER_ACTION_REMOVE);
  return g_ptr_array_steal_index (fixture->recorded, 0);
}

static void
assert_expands (RouteFixture *fixture, const char *text, const char *expected)
{
  g_autofree char *actual = expand_placeholders (fixture, text);

  g_assert_cmpstr (actual, ==, expected);
}

static void
load_text (RouteFixture *fixture, const char *name, const char *text)
{
  g_autoptr (GError) error = NULL;

  drover_context_load_text (fixture->context, name, text, &error);
  g_assert_no_error (error);
}

static void
assert_load_fails (const char *name, const char *text, const char *expected)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  g_assert_false (drover_context_load_text (fixture->context, name, text, &error)
                  && drover_context_check (fixture->context, &error));
  assert_contains (error->message, expected);
}

static void
test_properties_syntax (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  load_text (fixture, "a.properties",
             "\xef\xbb\xbf"
             "first=1\r\n# comment \\\r\n! other\r\n  colon\u00a0:\u00a02\u00a0  \r\nspace 3\rjoined = a\\\r\n   b\n"
             "escaped\\ key\\==\\u00e9\\ud83d\\ude00\\t\\\\\\ \nempty\nfirst = again");
  assert_expands (fixture, "{{first}}|{{colon}}|{{space}}|{{joined}}|{{escaped key=}}|{{empty}}",
                  "again|2|3|ab|\xc3\xa9\xf0\x9f\x98\x80\t\\ |");
  assert_load_fails ("a.properties", "a=1\npath=C:\\users", "a.properties:2:8: \\u needs");
  assert_load_fails ("a.properties", "a=1\r\nb=caf\xe9", "a.properties:2:6: invalid UTF-8");
}

/* Any string that is encoded with Java's escapes is parsed back unchanged. */
static void
test_properties_round_trip (void)
{
  static const gunichar alphabet[] = {
    'a', 'Z', ' ', '\t', '=', ':', '#', '!', '\\', '\n', '\r', 'u', '0', 0xe9, 0x4e16
  };
  g_autoptr (GRand) random = g_rand_new_with_seed (7);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  for (guint iteration = 0; iteration < get_test_size (100, 2000); iteration++)
    {
      g_autoptr (GString) value = g_string_new (NULL);
      g_autoptr (GString) encoded = g_string_new ("key = ");

      for (int length = g_rand_int_range (random, 0, 12); length > 0; length--)
        {
          gunichar character = alphabet[g_rand_int_range (random, 0, G_N_ELEMENTS (alphabet))];

          g_string_append_unichar (value, character);
          if (character < ' ' || g_rand_boolean (random))
            g_string_append_printf (encoded, "\\u%04X", character);
          else
            g_string_append_unichar (g_string_append (encoded, g_unichar_isalnum (character) ? "" : "\\"), character);
          if (g_rand_int_range (random, 0, 5) == 0)
            g_string_append (encoded, "\\\r\n   ");
        }

      load_text (fixture, "a.properties", encoded->str);
      assert_expands (fixture, "{{key}}", value->str);
    }
}

static void
test_placeholders (void)
{
  g_setenv ("DROVER_TEST_WORD", "from the environment", TRUE);

  g_autoptr (RouteFixture) fixture = fixture_new ("a=A", "which=a", "indirect=<{{a}}>", NULL);

  load_text (fixture, "some/directory/application.yaml",
             "nested:\n  key: N\n  list: [x, y]\nhere: '{{drover.folder}}'\n");
  assert_expands (fixture,
                  "{{a}} {{indirect}} {{{{which}}}} {{{a}}} {{no:fall:back}} {{no:{{a}}}} {{no:}}{{?no}} \\{{a}}",
                  "A <A> A {A} fall:back A  {{a}}");
  assert_expands (fixture, "{{nested.key}} {{nested.list[1]}} {{here}}", "N y some/directory");
  assert_expands (fixture, "{{env:DROVER_TEST_WORD}}, {{env:DROVER_TEST_NONE:none}}", "from the environment, none");
  assert_load_fails ("r.yaml", "output: x\n---\n- from: {uri: 'direct:a', steps: [{log: '{{outptu}}'}]}",
                     "r.yaml:3:41: unknown placeholder \"outptu\"; did you mean \"output\"?");
  assert_load_fails ("a.properties", "ping={{pong}}\npong={{ping}}\ncamel.main.name={{ping}}", "form a cycle");
}

static void
test_expansion_limits (void)
{
  g_autoptr (GString) doubling = g_string_new ("k0=x\ncamel.main.name={{k30}}\n");
  g_autoptr (GString) aliases = g_string_new ("a0: &a0 [x, x]\n");
  g_autofree char *nested = g_strnfill (100000, '[');

  for (int i = 1; i <= 30; i++)
    {
      g_string_append_printf (doubling, "k%d={{k%d}}{{k%d}}\n", i, i - 1, i - 1);
      g_string_append_printf (aliases, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    }

  assert_load_fails ("a.properties", doubling->str, "placeholders expand to more than 64 MiB");
  assert_load_fails ("a.yaml", aliases->str, "counting each use of an alias");
  assert_load_fails ("a.yaml", nested, "nested more than 256 deep");
}

static int
get_profile_property (DroverContext *context, const char *id, const char *property)
{
  DroverExecutorManager *manager = drover_context_get_executor_manager (context);
  DroverThreadPoolProfile *default_profile = drover_executor_manager_get_default_profile (manager);
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_inherit (
      id != NULL ? drover_executor_manager_get_profile (manager, id) : default_profile, default_profile);
  int value;

  g_object_get (profile, property, &value, NULL);
  return value;
}

static void
test_layer_precedence (void)
{
  g_setenv ("CAMEL_THREADPOOL_POOL_SIZE", "2", TRUE);
  g_setenv ("DROVER_THREADPOOL_MAX_POOL_SIZE", "22", TRUE);
  g_setenv ("CAMEL_THREADPOOL_CONFIG_BIG_ONE_MAX_QUEUE_SIZE", "222", TRUE);
  g_setenv ("CAMEL_HOME", "not an option", TRUE);

  g_autoptr (RouteFixture) fixture = fixture_new ("camel.threadpool.maxPoolSize=33", NULL);

  load_text (fixture, "a.properties",
             "camel.threadpool.config[bigOne].max-queue-size=111\ncamel.threadpool.config[bigOne].id=bigOne\n"
             "drover.threadpool.poolSize=1\ncamel.threadpool.max-pool-size=11\nCamel.ThreadPool.MAX-QUEUE-SIZE=\"7\"\n"
             "camel.threadpool.config[other].pool-size=5\ncamel.threadpool.config[other].id=renamed\n");
  load_text (fixture, "a.yaml",
             "camel:\n  threadpool:\n    rejected-policy: Abort\n    config:\n      from.yaml: {poolSize: 6}\n");
  g_unsetenv ("CAMEL_THREADPOOL_POOL_SIZE");
  g_unsetenv ("DROVER_THREADPOOL_MAX_POOL_SIZE");
  g_unsetenv ("CAMEL_THREADPOOL_CONFIG_BIG_ONE_MAX_QUEUE_SIZE");

  g_assert_cmpint (get_profile_property (fixture->context, NULL, "pool-size"), ==, 2);
  g_assert_cmpint (get_profile_property (fixture->context, NULL, "max-pool-size"), ==, 33);
  g_assert_cmpint (get_profile_property (fixture->context, NULL, "max-queue-size"), ==, 7);
  g_assert_cmpint (get_profile_property (fixture->context, "bigOne", "max-queue-size"), ==, 222);
  g_assert_cmpint (get_profile_property (fixture->context, "bigOne", "rejected-policy"), ==,
                   DROVER_REJECTED_POLICY_ABORT);
  g_assert_cmpint (get_profile_property (fixture->context, "renamed", "pool-size"), ==, 5);
  g_assert_cmpint (get_profile_property (fixture->context, "from.yaml", "pool-size"), ==, 6);
}

static void
test_invalid_option_changes_nothing (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.threadpool.pool-size=3", NULL);

  g_assert_false (drover_context_set_option (fixture->context, "camel.threadpool.pool-size", "3.5", NULL));
  g_assert_false (drover_context_set_option (fixture->context, "drover.threadpool.factory", "none", NULL));
  g_assert_cmpint (get_profile_property (fixture->context, NULL, "pool-size"), ==, 3);
  assert_expands (fixture, "{{camel.threadpool.poolSize}}", "3");
}

static void
test_durations (void)
{
  static const struct
  {
    const char *text;
    gint64 milliseconds;
  } valid[] = {
    { "500", 500 }, { " \"5S\" ", 5000 }, { "1m30s", 90000 }, { "1h 2m 3s 4ms", 3723004 }, { "2 days", 172800000 }
  };
  static const char *const invalid[] = {
    "", "s", "1.5s", "5x", "1s1m", "1m30", "-5s", "99999999999999999999", "9999999999999d"
  };
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (valid); i++)
    {
      gint64 milliseconds;

      g_assert_true (
          drover_context_set_option (fixture->context, "drover.shutdown.await-termination", valid[i].text, NULL));
      g_object_get (drover_context_get_executor_manager (fixture->context), "shutdown-await-termination", &milliseconds,
                    NULL);
      g_assert_cmpint (milliseconds, ==, valid[i].milliseconds);
    }

  for (gsize i = 0; i < G_N_ELEMENTS (invalid); i++)
    g_assert_false (
        drover_context_set_option (fixture->context, "drover.shutdown.await-termination", invalid[i], NULL));
}

static void
test_uri_masking (void)
{
  static const char *const cases[][2] = {
    { "amqp://ann:pw@host/q?user=ann&password=pw&size=1", "amqp://ann:xxxxxx@host/q?user=ann&password=xxxxxx&size=1" },
    { "x:y?clientSecret=RAW(a&b)&ACCESS_KEY=k&flag", "x:y?clientSecret=xxxxxx&ACCESS_KEY=xxxxxx&flag" },
    { "jms:q?a=amqp://ann:pw@h&b=RAW(amqp://h?x=1&jms.password=pw)&c=amqp://h", "jms:q?a=xxxxxx&b=xxxxxx&c=amqp://h" },
    { "file://a@b", "file://a@b" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *masked = drover_uri_mask (cases[i][0]);

      g_assert_cmpstr (masked, ==, cases[i][1]);
    }
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/config/higher-layer-overrides-any-spelling", test_layer_precedence);
  g_test_add_func ("/config/placeholders", test_placeholders);
  g_test_add_func ("/config/properties-use-java-syntax", test_properties_syntax);
  g_test_add_func ("/config/properties-round-trip", test_properties_round_trip);
  g_test_add_func ("/config/expansion-and-nesting-are-limited", test_expansion_limits);
  g_test_add_func ("/config/invalid-option-changes-nothing", test_invalid_option_changes_nothing);
  g_test_add_func ("/config/durations", test_durations);
  g_test_add_func ("/config/secrets-are-masked", test_uri_masking);
  return g_test_run ();
}
