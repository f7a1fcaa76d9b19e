/* Generates random graphs of routes, and shuts them down at a random moment, gracefully or by force. Every message must
 * be accounted for, and nothing may hang. store/random-restart.c does the same with a store. */

#include "random-trial.h"
#include "route-fixture.h"

#include <internal/atomic.h>

constexpr guint MAX_ROUTES = 5;
constexpr guint MAX_MESSAGES = 60;
constexpr guint MAX_NESTING = 2;
/* How many times a message and its copies may enter routes before they skip all sends. This terminates cycles. */
constexpr int MAX_ENTRIES = 12;
/* Loops and multicasts multiply messages, so only this many entries are delayed, or a slow trial would time out. */
constexpr int MAX_DELAYED_ENTRIES = 100;

/* A send that failed, and whose error was handled with `continued`, queued nothing. */
#define COUNT_IF_QUEUED "{filter: {simple: '${exception.message} == null', steps: [{process: count-queued}]}}"

/* The counters include the message's copies. */
typedef struct
{
  DroverFuture *ack_future;   /* NULL if the context rejected the message */
  _Atomic int entry_count;    /* routes that it has entered */
  _Atomic int exit_count;     /* routes whose last step it has reached */
  _Atomic int queued_count;   /* copies that a step added to a seda queue */
  _Atomic int dequeued_count; /* copies that were fetched from a seda queue */
  gboolean is_reported;       /* the shutdown reported it as abandoned */
} Message;

typedef struct
{
  GRand *random;
  RouteFixture *fixture;
  guint n_routes;
  gboolean is_seda[MAX_ROUTES];
  guint n_messages;
  Message messages[MAX_MESSAGES];
  _Atomic int entries_until_shutdown;
  _Atomic int total_entry_count;
  gboolean is_forced;
  gboolean may_suppress_errors;    /* an error need not reach the message's source */
  gboolean may_abandon_aggregates; /* a graceful shutdown may abandon incomplete aggregates */
} Trial;

static Message *
get_message (Trial *trial, DroverExchange *exchange)
{
  gint64 number;

  g_assert_true (drover_value_get_integer (drover_exchange_get_header (exchange, "number"), &number));
  return &trial->messages[number];
}

static void
request_shutdown (Trial *trial)
{
  if (trial->is_forced)
    drover_context_force_stop (trial->fixture->context);
  else
    drover_context_stop_async (trial->fixture->context, NULL, NULL, NULL);
}

static gboolean
count_entry (DroverExchange *exchange, gpointer data, GError **error)
{
  Trial *trial = data;

  drover_exchange_set_header (
      exchange, "may-send",
      drover_value_new_boolean (atomic_fetch_add (&get_message (trial, exchange)->entry_count, 1) < MAX_ENTRIES));
  drover_exchange_set_header (
      exchange, "delay",
      drover_value_new_integer (atomic_fetch_add (&trial->total_entry_count, 1) < MAX_DELAYED_ENTRIES));
  if (atomic_fetch_sub (&trial->entries_until_shutdown, 1) == 1)
    request_shutdown (trial);
  return TRUE;
}

#define DEFINE_COUNTING_PROCESSOR(name, field)                                                                         \
  static gboolean name (DroverExchange *exchange, gpointer trial, GError **error)                                      \
  {                                                                                                                    \
    atomic_fetch_add (&get_message (trial, exchange)->field, 1);                                                       \
    return TRUE;                                                                                                       \
  }

DEFINE_COUNTING_PROCESSOR (count_exit, exit_count)
DEFINE_COUNTING_PROCESSOR (count_dequeued, dequeued_count)

/* Does not count an exchange that continues after an error, since its send may have queued nothing. */
static gboolean
count_queued (DroverExchange *exchange, gpointer trial, GError **error)
{
  if (drover_exchange_get_property (exchange, "CamelExceptionCaught") == NULL)
    atomic_fetch_add (&get_message (trial, exchange)->queued_count, 1);
  return TRUE;
}

static void write_steps (Trial *trial, GString *yaml, guint nesting);

static void
write_send (Trial *trial, GString *yaml)
{
  guint target = pick_index (trial->random, trial->n_routes);

  g_string_append (yaml, "{filter: {simple: '${header.may-send}', steps: [");
  if (trial->is_seda[target])
    g_string_append_printf (yaml, "{to: 'seda:r%u?%s'}, " COUNT_IF_QUEUED "]}}", target,
                            PICK (trial->random, "", "", "", "blockWhenFull=false", "offerTimeout=1",
                                  "waitForTaskToComplete=Always&timeout=3"));
  else
    g_string_append_printf (yaml, "{to: 'direct:r%u'}]}}", target);
}

/* Returns the bit mask of the message numbers in @exchange: one bit, or several for the result of an aggregate. */
static gint64
get_members (DroverExchange *exchange)
{
  gint64 members;

  g_assert_true (drover_value_get_integer (drover_exchange_get_header (exchange, "members"), &members));
  return members;
}

static DroverExchange *
merge_members (DroverExchange *old_exchange, DroverExchange *new_exchange, gpointer data)
{
  if (old_exchange != NULL)
    drover_exchange_set_header (new_exchange, "members",
                                drover_value_new_integer (get_members (old_exchange) | get_members (new_exchange)));
  return drover_exchange_ref (new_exchange);
}

#define PICK_POOL(trial) PICK (trial->random, "parallelProcessing: false", "executorService: p0", "executorService: p1")

static void
write_multicast (Trial *trial, GString *yaml)
{
  gboolean times_out = trial->may_suppress_errors && pick_index (trial->random, 3) == 0;

  g_string_append_printf (yaml, "{%s %s, stopOnException: %s, streaming: %s, ",
                          PICK (trial->random, "multicast: {", "split: {constant: 'a,b,c',"),
                          times_out ? "executorService: p0, timeout: 1" : PICK_POOL (trial),
                          PICK (trial->random, "true", "false"), PICK (trial->random, "true", "false"));
}

static void
write_block (Trial *trial, GString *yaml, guint nesting)
{
  guint kind = pick_index (trial->random, trial->may_suppress_errors ? 8 : 5);

  if (kind < 3)
    write_multicast (trial, yaml);
  else if (kind == 3)
    g_string_append_printf (yaml, "{loop: {constant: 2, copy: %s, ", PICK (trial->random, "true", "false"));
  else if (kind == 4)
    g_string_append_printf (
        yaml,
        "{aggregate: {correlationExpression: {constant: k}, aggregationStrategy: merge-members, %s, %s, "
        "forceCompletionOnStop: %s, ",
        PICK (trial->random, "completionSize: 3", "completionTimeout: 1", "completionInterval: 2"), PICK_POOL (trial),
        trial->may_abandon_aggregates ? PICK (trial->random, "true", "false") : "true");
  else if (kind == 5)
    g_string_append (yaml, "{doTry: {doCatch: {steps: [{delay: {constant: 1}}]}, doFinally: {steps: []}, ");
  else if (kind == 6)
    g_string_append_printf (yaml, "{onCompletion: {%s, mode: %s, ", PICK_POOL (trial),
                            PICK (trial->random, "AfterConsumer", "BeforeConsumer"));
  else
    g_string_append_printf (
        yaml, "{onException: {%s: {constant: true}, redeliveryPolicy: {maximumRedeliveries: 1, redeliveryDelay: 1}, ",
        PICK (trial->random, "handled", "continued"));

  g_string_append (yaml, "steps: [");
  write_steps (trial, yaml, nesting + 1);
  g_string_append (yaml, "]}}");
}

/* Like write_send (), it filters on the may-send header, because the send may close a cycle. */
static void
write_dynamic_send (Trial *trial, GString *yaml)
{
  guint target = pick_index (trial->random, trial->n_routes);

  g_string_append (yaml, "{filter: {simple: '${header.may-send}', steps: [");
  if (trial->is_seda[target])
    g_string_append_printf (yaml, "{throttle: {constant: 20, timePeriodMillis: 1, asyncDelayed: %s}}",
                            PICK (trial->random, "true", "false"));
  else if (trial->may_suppress_errors && pick_index (trial->random, 2) == 0)
    g_string_append_printf (yaml, "{wireTap: {uri: 'direct:r%u', executorService: p%u}}", target,
                            pick_index (trial->random, 2));
  else
    g_string_append_printf (yaml, "{recipientList: {constant: 'direct:r%u,direct:r%u', %s}}", target, target,
                            PICK_POOL (trial));
  g_string_append (yaml, "]}}");
}

static void
write_step (Trial *trial, GString *yaml, guint nesting)
{
  guint kind = pick_index (trial->random, nesting < MAX_NESTING ? 13 : 9);

  if (kind < 4)
    write_send (trial, yaml);
  else if (kind < 6)
    g_string_append_printf (yaml, "{threads: {executorService: p%u}}", pick_index (trial->random, 2));
  else if (kind == 6)
    g_string_append_printf (yaml, "{delay: {simple: '${header.delay}', asyncDelayed: %s}}",
                            PICK (trial->random, "true", "true", "false"));
  else if (kind == 7)
    g_string_append_printf (yaml, "{filter: {simple: \"${header.number} endsWith '%u'\", steps: [{process: fail}]}}",
                            pick_index (trial->random, 10));
  else if (kind == 8)
    write_dynamic_send (trial, yaml);
  else
    write_block (trial, yaml, nesting);
}

static void
write_steps (Trial *trial, GString *yaml, guint nesting)
{
  for (guint count = 1 + pick_index (trial->random, 3); count > 0; count--)
    {
      write_step (trial, yaml, nesting);
      g_string_append (yaml, ", ");
    }
}

static char *
write_routes (Trial *trial)
{
  GString *yaml = g_string_new (NULL);

  trial->n_routes = 1 + pick_index (trial->random, MAX_ROUTES);
  for (guint i = 0; i < trial->n_routes; i++)
    trial->is_seda[i] = pick_index (trial->random, 3) > 0;

  for (guint i = 0; i < trial->n_routes; i++)
    {
      g_string_append_printf (yaml, "- route: {id: r%u, shutdownRoute: %s, from: {uri: ", i,
                              PICK (trial->random, "Default", "Defer"));
      if (trial->is_seda[i])
        g_string_append_printf (
            yaml, "'seda:r%u?size=%s&concurrentConsumers=%s&maxInFlight=%s', steps: [{process: count-dequeued}, ", i,
            PICK (trial->random, "1", "2", "1000"), PICK (trial->random, "1", "1", "3"),
            PICK (trial->random, "1", "4", "1000"));
      else
        g_string_append_printf (yaml, "'direct:r%u', steps: [", i);

      g_string_append (yaml, "{process: count-entry}, ");
      write_steps (trial, yaml, 0);
      g_string_append (yaml, "{process: count-exit}]}}\n");
    }

  return g_string_free (yaml, FALSE);
}

static void
set_option (Trial *trial, GString *description, const char *key, const char *value)
{
  g_string_append_printf (description, "%s=%s\n", key, value);
  g_assert_true (drover_context_set_option (trial->fixture->context, key, value, NULL));
}

static void
configure_pools (Trial *trial, GString *description)
{
  static const char *const profiles[] = { "config[p0]", "config[p1]" };

  set_option (trial, description, "drover.threadpool.factory",
              PICK (trial->random, "platform", "fixed", "work-stealing", "virtual"));
  set_option (trial, description, "drover.threadpool.keep-alive-time", "1");
  for (gsize i = 0; i < G_N_ELEMENTS (profiles); i++)
    {
      const char *const settings[][2] = {
        { "factory", PICK (trial->random, "platform", "fixed", "work-stealing", "virtual") },
        { "pool-size", PICK (trial->random, "1", "2") },
        { "max-pool-size", "2" },
        { "max-queue-size", PICK (trial->random, "0", "1", "3", "-1") },
        { "rejected-policy", PICK (trial->random, "CallerRuns", "Block", "Abort") },
      };

      for (gsize j = 0; j < G_N_ELEMENTS (settings); j++)
        {
          g_autofree char *key = g_strdup_printf ("drover.threadpool.%s.%s", profiles[i], settings[j][0]);

          set_option (trial, description, key, settings[j][1]);
        }
    }
}

/* Sends every message, and then requests the shutdown. Sends are rejected once a shutdown has begun. */
static gpointer
send_messages (gpointer data)
{
  Trial *trial = data;

  for (guint i = 0; i < trial->n_messages; i++)
    {
      g_autoptr (DroverExchange) exchange = drover_exchange_new ();
      g_autofree char *uri =
          g_strdup_printf ("%s:r%u", trial->is_seda[i % trial->n_routes] ? "seda" : "direct", i % trial->n_routes);
      g_autoptr (GError) error = NULL;

      drover_exchange_set_header (exchange, "number", drover_value_new_integer (i));
      drover_exchange_set_header (exchange, "members", drover_value_new_integer (G_GINT64_CONSTANT (1) << i));
      trial->messages[i].ack_future =
          drover_context_send (trial->fixture->context, uri, exchange, NULL, DROVER_UNTIL_RELEASED, &error);
      if (trial->messages[i].ack_future == NULL)
        g_assert_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
    }

  /* Request the shutdown here too, in case `entries_until_shutdown` never reaches 0. The waits time out because an
   * aggregate may retain a message until the shutdown. */
  if (trial->is_forced)
    for (guint i = 0; i < trial->n_messages / 2; i++)
      if (trial->messages[i].ack_future != NULL)
        drover_future_wait (trial->messages[i].ack_future, G_TIME_SPAN_MILLISECOND, NULL, NULL);
  request_shutdown (trial);
  return NULL;
}

static void
check_message (Trial *trial, guint number)
{
  Message *message = &trial->messages[number];
  g_autoptr (DroverFuture) ack_future = message->ack_future;
  g_autoptr (GError) error = NULL;

  if (ack_future == NULL)
    {
      g_assert_cmpint (message->entry_count, ==, 0);
      g_assert_false (message->is_reported);
      return;
    }

  g_assert_cmpint (drover_future_get_state (ack_future), >=, DROVER_FUTURE_STATE_COMPLETED);
  drover_future_wait (ack_future, -1, NULL, &error);

  /* The shutdown reported the message if and only if it was abandoned. */
  g_assert_cmpint (g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED), ==, message->is_reported);
  if (!message->is_reported)
    g_assert_cmpint (message->dequeued_count, >=, message->queued_count + trial->is_seda[number % trial->n_routes]);

  if (error == NULL && !trial->may_suppress_errors)
    g_assert_cmpint (message->exit_count, ==, message->entry_count);
  if (error == NULL)
    g_assert_cmpint (message->entry_count, >, 0);
}

static void
check_report (Trial *trial, DroverShutdownReport *report)
{
  guint64 accepted = 0;

  for (guint i = 0; i < trial->n_messages; i++)
    accepted += trial->messages[i].ack_future != NULL;

  for (guint i = 0; i < drover_shutdown_report_get_n_rows (report); i++)
    {
      DroverTally statistics;
      const char *name = drover_shutdown_report_get_row (report, i, NULL, &statistics);

      g_assert_cmpuint (statistics.accepted, ==, statistics.completed + statistics.failed + statistics.abandoned);
      if (g_str_equal (name, "(sends)"))
        g_assert_cmpuint (statistics.accepted, ==, accepted);
      if (!trial->is_forced && !trial->may_abandon_aggregates)
        g_assert_cmpuint (statistics.abandoned, ==, 0);
    }
}

static void
run_trial (guint32 seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.main.shutdown-timeout=30", "drover.shutdown.await-termination=30s", NULL);
  Trial trial = { random, fixture };
  g_autoptr (GString) description = g_string_new (NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverAggregationStrategy) strategy = drover_aggregation_strategy_new (merge_members, NULL, NULL);

  configure_pools (&trial, description);
  trial.may_suppress_errors = pick_index (random, 2);
  trial.may_abandon_aggregates = pick_index (random, 3) == 0;
  drover_context_register (fixture->context, "merge-members", G_OBJECT (strategy));

  g_autofree char *routes = write_routes (&trial);

  trial.n_messages = 1 + pick_index (random, MAX_MESSAGES);
  atomic_init (&trial.entries_until_shutdown, 1 + (int) pick_index (random, 3 * trial.n_messages));
  trial.is_forced = pick_index (random, 2);
  if (is_seed_verbose ())
    g_printerr ("seed %u, %s\n%s%s", seed, trial.is_forced ? "forced" : "graceful", description->str, routes);

  fixture_add_processor (fixture, "count-entry", count_entry, &trial);
  fixture_add_processor (fixture, "count-exit", count_exit, &trial);
  fixture_add_processor (fixture, "count-queued", count_queued, &trial);
  fixture_add_processor (fixture, "count-dequeued", count_dequeued, &trial);
  fixture_start (fixture, routes);

  GThread *sender = g_thread_new ("sender", send_messages, &trial);

  while (drover_context_get_shutdown_report (fixture->context) == NULL)
    g_main_context_iteration (NULL, TRUE);
  g_thread_join (sender);

  /* A shutdown that reaches its timeout indicates a hang. */
  DroverShutdownReport *report = drover_context_get_shutdown_report (fixture->context);

  g_assert_cmpint (drover_shutdown_report_get_duration (report), <, 30 * G_TIME_SPAN_SECOND);
  g_assert_true (drover_context_stop (fixture->context, &error) || trial.is_forced || trial.may_abandon_aggregates);
  g_assert_cmpuint (drover_shutdown_report_get_abandoned (report)->len, ==, fixture->abandoned->len);

  for (guint i = 0; i < fixture->abandoned->len; i++)
    {
      gint64 members =
          get_members (g_value_get_boxed (drover_abandoned_work_get_payload (fixture->abandoned->pdata[i])));

      for (guint j = 0; j < trial.n_messages; j++)
        trial.messages[j].is_reported |= (members >> j & 1) != 0;
    }

  check_report (&trial, report);
  for (guint i = 0; i < trial.n_messages; i++)
    check_message (&trial, i);
}

static void
test_random_graphs (void)
{
  run_seeds (run_trial, get_test_size (200, 1000));
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/shutdown/random-graphs-account-for-every-message", test_random_graphs);
  return g_test_run ();
}
