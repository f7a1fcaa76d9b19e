/* Which failed messages are stored, and how they are replayed. */

#include "store-fixture.h"

#include <glib/gstdio.h>

typedef struct
{
  const char *name;
  const char *routes; /* from direct:in */
  DroverUntil completion_mode;
  const char *stored_bodies;
} Failure;

#define FAILING_QUEUE                                                                                                  \
  "- from: {uri: 'direct:in', steps: [to: 'seda:a']}\n"                                                                \
  "- from: {uri: 'seda:a', steps: [process: fail]}"

static const Failure failures[] = {
  { "behind-a-queue", FAILING_QUEUE, DROVER_UNTIL_ROUTED, "x" },
  { "sender-awaits-release", FAILING_QUEUE, DROVER_UNTIL_RELEASED, "" },
  { "sender-is-told", "- from: {uri: 'direct:in', steps: [process: fail]}", DROVER_UNTIL_ROUTED, "" },
  { "requester-is-told",
    "- from: {uri: 'direct:in', steps: [to: 'seda:a?waitForTaskToComplete=Always']}\n"
    "- from: {uri: 'seda:a', steps: [process: fail]}",
    DROVER_UNTIL_ROUTED, "" },
  { "handled", "- onException: {handled: {constant: true}}\n" FAILING_QUEUE, DROVER_UNTIL_ROUTED, "" },
  { "wire-tap",
    "- from: {uri: 'direct:in', steps: [wireTap: 'direct:a']}\n- from: {uri: 'direct:a', steps: [process: fail]}",
    DROVER_UNTIL_RELEASED, "x" },
  { "on-completion", "- from: {uri: 'direct:in', steps: [{onCompletion: {steps: [process: fail]}}]}",
    DROVER_UNTIL_ROUTED, "x" },
  { "aggregate-result",
    "- from: {uri: 'direct:in', steps: [{aggregate: {correlationExpression: {constant: k}, completionSize: 1,"
    " aggregationStrategy: UseLatestAggregationStrategy, steps: [process: fail]}}]}",
    DROVER_UNTIL_ROUTED, "x" },
};

static void
test_failure (gconstpointer data)
{
  const Failure *failure = data;
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_start (fixture, failure->routes);
  drover_future_unref (fixture_send_async (fixture, "direct:in", "x", failure->completion_mode));
  fixture_stop (fixture);
  fixture_assert_stored (fixture, failure->stored_bodies);
  g_assert_cmpuint (fixture_count_stored (fixture).restorable, ==, 0);
  if (*failure->stored_bodies != '\0')
    g_assert_cmpuint (count_log_lines ("Failed delivery"), ==, 1);
}

static void
test_timer_tick (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_start (fixture, "- from: {uri: 'timer:t?delay=0&repeatCount=1', steps: [process: fail]}");
  wait_until (count_log_lines ("Failed delivery") == 1);
  fixture_stop (fixture);
  fixture_assert_stored (fixture, "");
}

static void
test_replay (void)
{
  g_autoptr (RouteFixture) first = fixture_new_with_store (NULL);

#define ROUTES(step)                                                                                                   \
  "- from: {uri: 'seda:in', steps: [{setBody: {simple: '${body}1'}}, to: 'direct:a', process: record]}\n"              \
  "- from: {uri: 'direct:a', steps: [" step "{setBody: {simple: '${body}2'}}]}"

  fixture_start (first, ROUTES ("process: fail, "));
  fixture_send (first, "seda:in", "x");
  fixture_stop (first);

  /* A replay that fails again replaces the stored message. */
  fixture_replay (first);
  fixture_restart (first);
  wait_until (count_log_lines ("Stored the failed") == 2);
  fixture_stop (first);
  fixture_assert_stored (first, "x1");

  g_autoptr (RouteFixture) second = fixture_new_with_store (first);

  fixture_start (second, ROUTES (""));
  g_assert_cmpuint (count_log_lines ("1 stored message is not restored"), ==, 1);
  fixture_stop (second);
  fixture_replay (second);
  fixture_restart (second);
  wait_until (fixture_get_record_count (second) == 1);
  fixture_stop (second);
  fixture_assert_recorded (second, "x12");
  fixture_assert_stored (second, "");
}

#define FILE_SOURCE "- from: {uri: 'file:{{directory}}/in?initialDelay=0&delay=1&delete=true', steps: "
#define CHECK_PART "[{validate: {simple: \"${body} == 'good'\"}}, process: record]"
#define QUEUED_PARTS                                                                                                   \
  FILE_SOURCE "[{split: {tokenize: ',', steps: [to: 'seda:a']}}]}\n- from: {uri: 'seda:a', steps: " CHECK_PART "}"

static void
test_failing_part (gconstpointer routes)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_write_file (fixture, "in/parts", "bad,good");
  fixture_start (fixture, routes);
  wait_until (!fixture_has_file (fixture, "in/parts"));
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "good good good good good");
  fixture_assert_stored (fixture, "bad");
}

static void
test_all_parts_fail (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_write_file (fixture, "in/parts", "bad,bad");
  fixture_start (fixture, QUEUED_PARTS);
  wait_until (count_log_lines ("Failed delivery") >= 12);
  fixture_stop (fixture);
  g_assert_true (fixture_has_file (fixture, "in/parts"));
  fixture_assert_stored (fixture, "");
}

/* A producer whose send of the body "bad" fails. If it may, it reports the result through a confirmation. */
static gboolean
send_with_confirmation (DroverExchange *exchange, gpointer data, GError **error)
{
  g_autoptr (GError) failure = NULL;

  if (g_str_equal (drover_value_get_text (drover_exchange_get_body (exchange)), "bad"))
    failure = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_FAILED, "rejected on purpose");
  if (drover_exchange_allows_async_confirmation (exchange))
    drover_confirmation_complete (drover_exchange_defer_confirmation (exchange), failure);
  else if (failure != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&failure));
      return FALSE;
    }

  return TRUE;
}

#define SEND_STEPS "[process: send, {setBody: {constant: sent}}]"
#define SENDS_IN_SPLIT FILE_SOURCE "[{split: {tokenize: ',', steps: " SEND_STEPS "}}]}"
#define SENDS_BEHIND_QUEUE                                                                                             \
  FILE_SOURCE "[{split: {tokenize: ',', steps: [to: 'seda:a']}}]}\n- from: {uri: 'seda:a', steps: " SEND_STEPS "}"

static void
test_one_confirmation_fails (gconstpointer routes)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_add_processor (fixture, "send", send_with_confirmation, NULL);
  fixture_write_file (fixture, "in/parts", "bad,good");
  fixture_start (fixture, routes);
  wait_until (!fixture_has_file (fixture, "in/parts"));
  fixture_stop (fixture);
  fixture_assert_stored (fixture, "bad");
}

static void
test_all_confirmations_fail (gconstpointer routes)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_add_processor (fixture, "send", send_with_confirmation, NULL);
  fixture_write_file (fixture, "in/parts", "bad,bad");
  fixture_start (fixture, routes);
  wait_until (count_log_lines ("Failed delivery") >= (g_str_equal (routes, SENDS_IN_SPLIT) ? 6 : 12)
              || !fixture_has_file (fixture, "in/parts"));
  fixture_stop (fixture);
  g_assert_true (fixture_has_file (fixture, "in/parts"));
  fixture_assert_stored (fixture, "");
}

static void
test_failed_write (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  g_assert_true (drover_context_set_option (fixture->context, "drover.store.max-size", "1", NULL));
  fixture_start (fixture, FAILING_QUEUE);
  fixture_send (fixture, "direct:in", "failed-body");
  wait_until (count_log_lines ("drover.store.max-size") == 1);
  fixture_send (fixture, "seda:unconsumed", "queued-body");
  fixture_stop_abandoning (fixture, 1);

  g_assert_cmpuint (drover_shutdown_report_get_stored_count (drover_context_get_shutdown_report (fixture->context)), ==,
                    0);
  g_assert_cmpuint (count_log_lines ("body: failed-body"), ==, 1);
  g_assert_cmpuint (count_log_lines ("body: queued-body"), ==, 1);
  fixture_assert_stored (fixture, "");
}

static gboolean
count_and_fail (DroverExchange *exchange, gpointer attempt_count, GError **error)
{
  atomic_fetch_add ((_Atomic guint *) attempt_count, 1);
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "failed on purpose");
  return FALSE;
}

/* The store's worker has one round of at most 16 MiB in progress, and one pending. */
static void
test_back_pressure (void)
{
  constexpr guint MESSAGE_COUNT = 48;
  g_autoptr (RouteFixture) fixture = fixture_new_with_memory_store ();
  g_autofree char *body = g_strnfill (1 << 20, 'x');
  g_autofree char *block_path = fixture_build_path (fixture, "state/block-writes");
  _Atomic guint attempt_count = 0;

  fixture_add_processor (fixture, "count-and-fail", count_and_fail, &attempt_count);
  fixture_start (
      fixture,
      "- errorHandler: {defaultErrorHandler: {redeliveryPolicy: {maximumRedeliveries: 1, redeliveryDelay: 0}}}\n"
      "- route: {id: r, from: {uri: 'seda:in', steps: [process: count-and-fail]}}");
  fixture_write_file (fixture, "state/block-writes", "");
  for (guint i = 0; i < MESSAGE_COUNT; i++)
    fixture_post (fixture, "seda:in", body);
  wait_until (fixture_get_statistics (fixture, "r").failed >= 16);

  /* This only gives a route with no back-pressure the time to exceed the bound. */
  g_usleep (50 * G_TIME_SPAN_MILLISECOND);
  g_assert_cmpuint (fixture_get_statistics (fixture, "r").failed, <=, 32);

  g_assert_cmpint (g_remove (block_path), ==, 0);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_statistics (fixture, "r").failed, ==, MESSAGE_COUNT);
  g_assert_cmpuint (fixture_count_stored (fixture).kept, ==, MESSAGE_COUNT);
  g_assert_cmpuint (attempt_count, ==, 2 * MESSAGE_COUNT);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  for (gsize i = 0; i < G_N_ELEMENTS (failures); i++)
    {
      g_autofree char *path = g_strconcat ("/failures/", failures[i].name, NULL);

      g_test_add_data_func (path, &failures[i], test_failure);
    }

  g_test_add_func ("/failures/timer-tick", test_timer_tick);
  g_test_add_func ("/failures/replay-resumes-at-the-failed-step", test_replay);
  g_test_add_data_func ("/failures/part/behind-a-queue", QUEUED_PARTS, test_failing_part);
  g_test_add_data_func ("/failures/part/in-a-split", FILE_SOURCE "[{split: {tokenize: ',', steps: " CHECK_PART "}}]}",
                        test_failing_part);
  g_test_add_func ("/failures/part/source-keeps-a-message-that-fails-entirely", test_all_parts_fail);
  g_test_add_data_func ("/failures/confirmation/one-fails-in-a-split", SENDS_IN_SPLIT, test_one_confirmation_fails);
  g_test_add_data_func ("/failures/confirmation/one-fails-behind-a-queue", SENDS_BEHIND_QUEUE,
                        test_one_confirmation_fails);
  g_test_add_data_func ("/failures/confirmation/all-fail-in-a-split", SENDS_IN_SPLIT, test_all_confirmations_fail);
  g_test_add_data_func ("/failures/confirmation/all-fail-behind-a-queue", SENDS_BEHIND_QUEUE,
                        test_all_confirmations_fail);
  g_test_add_func ("/failures/failed-write-logs-the-body", test_failed_write);
  g_test_add_func ("/failures/slow-store-applies-back-pressure", test_back_pressure);
  return g_test_run ();
}
