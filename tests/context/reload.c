/* Which routes a reload replaces, and which errors it rejects. */

#include "reload-support.h"

#include <glib/gstdio.h>
#include <malloc.h>

static void
test_only_what_changed (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_load (fixture, ROUTE ("text", "direct:text", RECORD_WITH_PREFIX ("t")));
  start_with_routes (fixture, ROUTE ("same", "direct:same", RECORD_WITH_PREFIX ("s"))
                                  ROUTE ("other", "direct:other", RECORD_WITH_PREFIX ("old"))
                                      ROUTE ("gone", "direct:gone", RECORD_WITH_PREFIX ("g")));

  g_autoptr (DroverService) before = dup_route (fixture, "same");

  assert_reload (fixture,
                 "# A comment\n" ROUTE ("new", "direct:new", RECORD_WITH_PREFIX ("n"))
                     ROUTE ("other", "direct:other", RECORD_WITH_PREFIX ("new"))
                         ROUTE ("same", "direct:same", RECORD_WITH_PREFIX ("s")),
                 "1 changed, 1 added, 1 removed, 1 unchanged");

  g_autoptr (DroverService) after = dup_route (fixture, "same");

  g_assert_true (before == after);
  g_assert_null (dup_route (fixture, "gone"));
  g_assert_cmpuint (count_log_lines ("Stopped same"), ==, 0);
  fixture_send (fixture, "direct:same", "");
  fixture_send (fixture, "direct:other", "");
  fixture_send (fixture, "direct:new", "");
  fixture_send (fixture, "direct:text", "");
  fixture_assert_recorded (fixture, "s new n t");
  assert_reload (fixture, NULL, "0 changed, 0 added, 0 removed, 3 unchanged");
  fixture_stop (fixture);
}

#define ROUTE_WITHOUT_ID(uri, prefix) "- from: {uri: \"" uri "\", steps: [" RECORD_WITH_PREFIX (prefix) "]}\n"

static void
test_routes_without_ids (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *source = NULL;

  start_with_routes (fixture, ROUTE_WITHOUT_ID ("direct:a", "a") ROUTE_WITHOUT_ID ("direct:b", "b"));
  assert_reload (
      fixture, ROUTE_WITHOUT_ID ("direct:c", "c") ROUTE_WITHOUT_ID ("direct:b", "B") ROUTE_WITHOUT_ID ("direct:a", "a"),
      "1 changed, 1 added, 0 removed, 1 unchanged");

  g_autoptr (DroverService) second = dup_route (fixture, "route2");

  g_object_get (second, "source", &source, NULL);
  g_assert_cmpstr (source, ==, "direct://b");
  g_assert_cmpint (fixture_get_status (fixture, "route3"), ==, DROVER_STATUS_STARTED);
  fixture_stop (fixture);
}

static void
test_files_of_a_directory (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *extra_path = fixture_build_path (fixture, "more.yaml");

  start_with_routes (fixture, ROUTE ("a", "direct:a", RECORD_WITH_PREFIX ("a")));
  fixture_write_file (fixture, "more.yaml", ROUTE ("b", "direct:b", RECORD_WITH_PREFIX ("b")));
  assert_reload (fixture, NULL, "0 changed, 1 added, 0 removed, 1 unchanged");
  g_unlink (extra_path);
  assert_reload (fixture, NULL, "0 changed, 0 added, 1 removed, 1 unchanged");
  fixture_stop (fixture);
}

static void
test_route_inputs (void)
{
  static const char routes[] = ROUTE ("placeholder", "direct:placeholder", RECORD_WITH_PREFIX ("{{one}}{{fixed}}"))
      ROUTE ("property", "direct:property", RECORD_WITH_PREFIX ("${properties:two}"))
          ROUTE ("resource", "direct:resource", "setBody: {constant: \"resource:classpath:word.txt\"}, process: record")
              ROUTE ("queue", "seda:queue", RECORD_WITH_PREFIX ("")) "- errorHandler: {defaultErrorHandler: {}}\n";
  g_autoptr (RouteFixture) fixture = fixture_new ("fixed=!", NULL);

  fixture_write_file (fixture, "application.properties", "one=a\ntwo=b\nfixed=?");
  fixture_write_file (fixture, "word.txt", "c");
  start_with_routes (fixture, routes);
  fixture_write_file (fixture, "application.properties", "one=A\ntwo=b");
  assert_reload (fixture, NULL, "1 changed, 0 added, 0 removed, 3 unchanged");
  fixture_write_file (fixture, "application.properties", "one=A\ntwo=B");
  assert_reload (fixture, NULL, "1 changed");
  fixture_write_file (fixture, "word.txt", "C");
  assert_reload (fixture, NULL, "1 changed");
  fixture_write_file (fixture, "application.properties", "one=A\ntwo=B\ncamel.component.seda.concurrent-consumers=3");
  assert_reload (fixture, NULL, "1 changed");
  assert_reload (fixture, NULL, "0 changed");

  g_autoptr (GString) new_routes = g_string_new (routes);

  g_string_replace (new_routes, "defaultErrorHandler: {}", "deadLetterChannel: {deadLetterUri: \"log:dead\"}", 1);
  assert_reload (fixture, new_routes->str, "4 changed");

  fixture_send (fixture, "direct:placeholder", "");
  fixture_send (fixture, "direct:property", "");
  fixture_send (fixture, "direct:resource", "");
  fixture_assert_recorded (fixture, "A! B C");
  fixture_stop (fixture);
}

static void
test_options (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  gint64 timeout;

  start_with_routes (fixture, ROUTE ("a", "direct:a", RECORD_WITH_PREFIX ("a")));
  fixture_write_file (fixture, "application.properties", "camel.main.log-level=ERROR\ncamel.main.shutdown-timeot=7");
  assert_reload (fixture, NULL, "application.properties:2:1: ");
  g_assert_true (drover_log_is_enabled (DROVER_LOG_LEVEL_INFO));

  fixture_write_file (fixture, "application.properties",
                      "camel.main.log-level=WARN\ncamel.main.shutdown-timeout=7\ncamel.threadpool.pool-size=3");
  assert_reload (fixture, NULL, "1 unchanged");
  g_object_get (drover_context_get_shutdown_strategy (fixture->context), "timeout", &timeout, NULL);
  g_assert_cmpint (timeout, ==, 7);
  g_assert_false (drover_log_is_enabled (DROVER_LOG_LEVEL_INFO));
  g_assert_cmpuint (count_log_lines ("has changed"), ==, 1);
  g_assert_cmpuint (count_log_lines ("camel.threadpool.pool-size has changed"), ==, 1);
  fixture_stop (fixture);
}

static void
test_rejected_options (void)
{
  static const char *const cases[][2] = {
    { "drover.main.max-in-flight=0", "application.properties:1:27: max-in-flight must be at least 1" },
    { "drover.shutdown.strategy=absent", "unknown shutdown strategy \"absent\"" },
    { "drover.main.warn-after=soon", "is not a duration" },
    { "camel.component.seda.sise=1", "sise" },
    { "drover.shutdown.strategy=delayed\ncamel.main.name=other\ncamel.main.shutdown-timeout=7\ncamel.main.nmae=x",
      "nmae" },
  };
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (DroverShutdownStrategy) strategy = g_object_ref (drover_context_get_shutdown_strategy (fixture->context));
  g_autofree char *name = NULL;
  gint64 timeout;

  start_with_routes (fixture, ROUTE ("a", "direct:a", RECORD_WITH_PREFIX ("a")));
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      fixture_write_file (fixture, "application.properties", cases[i][0]);
      assert_reload (fixture, NULL, cases[i][1]);
    }

  g_object_get (drover_context_get_executor_manager (fixture->context), "context-name", &name, NULL);
  g_object_get (strategy, "timeout", &timeout, NULL);
  g_assert_true (drover_context_get_shutdown_strategy (fixture->context) == strategy);
  g_assert_cmpstr (name, !=, "other");
  g_assert_cmpint (timeout, !=, 7);
  fixture_stop (fixture);
}

static int
get_pool_size (RouteFixture *fixture, const char *name)
{
  g_autoptr (GPtrArray) pools =
      drover_executor_manager_list_pools (drover_context_get_executor_manager (fixture->context));

  for (guint i = 0; i < pools->len; i++)
    if (g_str_equal (drover_executor_get_name (pools->pdata[i]), name)
        && !drover_executor_is_shut_down (pools->pdata[i]))
      {
        g_autoptr (DroverThreadPoolProfile) profile = drover_executor_dup_profile (pools->pdata[i]);

        return drover_thread_pool_profile_get_pool_size (profile);
      }

  return -1;
}

#define POOLS(shared, own)                                                                                             \
  "- threadPool: {id: shared, poolSize: " shared "}\n- threadPoolProfile: {id: own, poolSize: " own "}\n"
#define POOL_ROUTES                                                                                                    \
  ROUTE ("a", "direct:a", "threads: {executorService: shared}, " RECORD_WITH_PREFIX ("a"))                             \
  ROUTE ("b", "direct:b", "threads: {executorService: own, threadName: Own}, " RECORD_WITH_PREFIX ("b"))
#define PLAIN_ROUTE ROUTE ("c", "direct:c", RECORD_WITH_PREFIX ("c"))

static void
test_pools (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  start_with_routes (fixture, PLAIN_ROUTE);
  assert_reload (fixture, PLAIN_ROUTE POOLS ("1", "2") POOL_ROUTES, "0 changed, 2 added");
  assert_reload (fixture, PLAIN_ROUTE POOLS ("3", "2") POOL_ROUTES, "1 changed, 0 added, 0 removed, 2 unchanged");
  assert_reload (fixture, PLAIN_ROUTE POOLS ("3", "4") POOL_ROUTES, "1 changed, 0 added, 0 removed, 2 unchanged");
  assert_reload (fixture, PLAIN_ROUTE POOLS ("5", "-4") POOL_ROUTES, "routes.yaml:3:");
  assert_reload (fixture, PLAIN_ROUTE POOL_ROUTES, "unknown thread pool or profile \"shared\"");
  g_assert_cmpint (get_pool_size (fixture, "shared"), ==, 3);
  g_assert_cmpint (get_pool_size (fixture, "Own"), ==, 4);
  fixture_send (fixture, "direct:a", "");
  fixture_send (fixture, "direct:b", "");
  wait_until (count_pools (fixture) == 3);

  assert_reload (fixture, PLAIN_ROUTE, "2 removed");
  wait_until (count_pools (fixture) == 1);
  fixture_stop (fixture);
}

#define VALID_ROUTES                                                                                                   \
  ROUTE ("a", "seda:a?size=5", RECORD_WITH_PREFIX ("old")) ROUTE ("tick", "timer:t?delay=1h", RECORD_WITH_PREFIX (""))

static void
test_errors (void)
{
  static const char *const cases[][2] = {
    { "- route: [", "routes.yaml:" },
    { "", "no loaded file defines a route" },
    { ROUTE ("a", "seda:a", "lgo: x"), "lgo" },
    { ROUTE ("a", "seda:a", "process: nobody"), "nobody" },
    { ROUTE ("a", "seda:a", RECORD_WITH_PREFIX ("{{missing}}")), "missing" },
    { VALID_ROUTES ROUTE ("a", "seda:b", RECORD_WITH_PREFIX ("")), "already a route or service named \"a\"" },
    { VALID_ROUTES ROUTE ("a", "seda:a?size=5", RECORD_WITH_PREFIX ("old")), "already has a consumer" },
    { VALID_ROUTES ROUTE ("text", "seda:b", RECORD_WITH_PREFIX ("")), "already a route or service named \"text\"" },
    { VALID_ROUTES ROUTE ("b", "seda:a", RECORD_WITH_PREFIX ("")), "already has a consumer" },
    { VALID_ROUTES ROUTE ("b", "direct:b", "to: \"seda:a?size=6\""), "has the size 5 elsewhere" },
  };
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_load (fixture, ROUTE ("text", "direct:text", RECORD_WITH_PREFIX ("")));
  start_with_routes (fixture, VALID_ROUTES);
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_reload (fixture, cases[i][0], cases[i][1]);

  g_assert_cmpuint (count_log_lines ("Not reloaded"), ==, G_N_ELEMENTS (cases));
  g_assert_cmpuint (count_log_lines ("Stopped"), ==, 0);
  fixture_send (fixture, "seda:a", "");
  assert_reload (fixture, VALID_ROUTES, "2 unchanged");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "old");
  assert_reload (fixture, VALID_ROUTES, "the context is stopping, or has not started");
}

#define FILE_ROUTE(directory, prefix)                                                                                  \
  ROUTE ("files", "file:{{directory}}/" directory "?delay=5&initialDelay=0",                                           \
         "to: direct:b, " RECORD_WITH_PREFIX (prefix))

static void
test_failed_start (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "plain", "");
  start_with_routes (fixture, ROUTE ("a", "seda:a", RECORD_WITH_PREFIX ("old"))
                                  ROUTE ("b", "direct:b", RECORD_WITH_PREFIX ("old")) FILE_ROUTE ("in", "+"));
  fixture_send (fixture, "direct:b", "1");

  guint pools = count_pools (fixture);

  assert_reload (fixture,
                 "- threadPool: {id: new}\n" ROUTE ("a", "seda:a", "threads: {}, " RECORD_WITH_PREFIX ("new"))
                     ROUTE ("b", "direct:b", RECORD_WITH_PREFIX ("new"))
                         ROUTE ("tick", "timer:t?delay=0", RECORD_WITH_PREFIX ("tick")) FILE_ROUTE ("plain/in", "-"),
                 "files did not start: ");
  g_assert_true (drover_context_check_ready (fixture->context, NULL));
  g_assert_null (dup_route (fixture, "tick"));
  wait_until (count_pools (fixture) == pools);

  fixture_write_file (fixture, "in/file", "2");
  wait_until (fixture_get_record_count (fixture) == 3);
  fixture_send (fixture, "seda:a", "3");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "old1 old2 +old2 old3");
}

#define THREE_ROUTES(prefix)                                                                                           \
  ROUTE ("stopped", "seda:a", RECORD_WITH_PREFIX (prefix))                                                             \
  ROUTE ("suspended", "seda:b", RECORD_WITH_PREFIX (prefix)) ROUTE ("failed", "seda:c", RECORD_WITH_PREFIX (prefix))

static void
test_status_is_preserved (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  start_with_routes (fixture, THREE_ROUTES ("old"));
  fixture_perform (fixture, "stopped", DROVER_ACTION_STOP);
  fixture_perform (fixture, "suspended", DROVER_ACTION_SUSPEND);
  drover_controller_perform (drover_context_get_controller (fixture->context), "failed", DROVER_ACTION_STOP, -1,
                             "broken", NULL, NULL);
  fixture_send (fixture, "seda:a", "a");
  fixture_send (fixture, "seda:b", "b");
  assert_reload (fixture, THREE_ROUTES ("new"), "3 changed");
  g_assert_cmpint (fixture_get_status (fixture, "stopped"), ==, DROVER_STATUS_STOPPED);
  g_assert_cmpint (fixture_get_status (fixture, "suspended"), ==, DROVER_STATUS_SUSPENDED);
  g_assert_cmpint (fixture_get_status (fixture, "failed"), ==, DROVER_STATUS_STARTED);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);

  fixture_perform (fixture, "stopped", DROVER_ACTION_START);
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_perform (fixture, "suspended", DROVER_ACTION_RESUME);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "newa newb");
}

static void
reload_repeatedly (RouteFixture *fixture, guint first, guint count)
{
  for (guint i = first; i < first + count; i++)
    {
      g_autofree char *routes = g_strdup_printf (
          "- threadPool: {id: pool, threadName: Pool%u, poolSize: 1}\n" //
          ROUTE ("a", "seda:a?size=%u", "threads: {}, to: \"log:%u?level=OFF\", to: direct:b") ROUTE (
              "b", "direct:b", "threads: {executorService: pool}") "- from: {uri: \"timer:%u?delay=1h\", steps: [%s]}",
          i, i + 1, i, i, i % 10 == 5 ? "lgo: x" : "log: x");

      assert_reload (fixture, routes, i % 10 == 5 ? "lgo" : "unchanged");
      fixture_send (fixture, "seda:a?waitForTaskToComplete=Always", "");
    }

  wait_until (count_pools (fixture) == 3);

  /* Stop, so that no pool thread exists when the caller measures. */
  fixture_stop (fixture);
  while (g_main_context_iteration (NULL, FALSE))
    continue;
}

static void
test_no_leak (void)
{
  /* mallinfo2 () counts the thread caches of glibc and of Drover as in use, so disable both. */
  if (!g_test_subprocess ())
    {
      g_setenv ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", TRUE);
      g_setenv ("DROVER_ALWAYS_MALLOC", "1", TRUE);
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
      g_test_trap_assert_passed ();
      return;
    }

  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.log-level=OFF", NULL);

  start_with_routes (fixture, ROUTE ("a", "seda:a", RECORD_WITH_PREFIX ("")));
  reload_repeatedly (fixture, 0, 50);

  guint descriptor_count = count_directory_entries ("/proc/self/fd");
  guint thread_count = count_threads ();
  gsize allocated_bytes = mallinfo2 ().uordblks;

  g_assert_true (drover_context_start (fixture->context, NULL));
  reload_repeatedly (fixture, 50, get_test_size (150, 2000));
  g_assert_cmpuint (count_directory_entries ("/proc/self/fd"), ==, descriptor_count);
  g_assert_cmpuint (count_threads (), <=, thread_count + 1);
  g_assert_cmpuint (mallinfo2 ().uordblks, <=, allocated_bytes + 12 * 1024);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/reload/only-what-changed", test_only_what_changed);
  g_test_add_func ("/reload/routes-without-ids", test_routes_without_ids);
  g_test_add_func ("/reload/files-of-a-directory", test_files_of_a_directory);
  g_test_add_func ("/reload/route-inputs", test_route_inputs);
  g_test_add_func ("/reload/options", test_options);
  g_test_add_func ("/reload/rejected-options-have-no-effect", test_rejected_options);
  g_test_add_func ("/reload/pools", test_pools);
  g_test_add_func ("/reload/errors", test_errors);
  g_test_add_func ("/reload/failed-start", test_failed_start);
  g_test_add_func ("/reload/status-is-preserved", test_status_is_preserved);
  g_test_add_func ("/reload/no-leak", test_no_leak);
  return g_test_run ();
}
