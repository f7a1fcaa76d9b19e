/* A threadPool item creates its pool at each start, and immediately in a running context. */

#include "route-fixture.h"

static const char routes[] = "- threadPool: {id: one, threadName: Only, poolSize: 1, maxPoolSize: 1}\n"
                             "- from:\n"
                             "    uri: direct:in\n"
                             "    steps:\n"
                             "      - threads: {executorService: one}\n"
                             "      - setBody: {simple: \"${threadName.endsWith('Only')}\"}\n"
                             "      - process: record\n";

static void
test_pool_after_restart (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  fixture_start (fixture, routes);
  fixture_send (fixture, "direct:in", "");
  fixture_stop (fixture);

  drover_context_start (fixture->context, &error);
  g_assert_no_error (error);
  fixture_send (fixture, "direct:in", "");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "true true");
}

static void
test_pool_in_running_context (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- from: {uri: \"direct:other\", steps: [process: record]}");
  fixture_load (fixture, routes);
  fixture_send (fixture, "direct:in", "");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "true");
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/declarations/pool-after-restart", test_pool_after_restart);
  g_test_add_func ("/declarations/pool-in-running-context", test_pool_in_running_context);
  return g_test_run ();
}
