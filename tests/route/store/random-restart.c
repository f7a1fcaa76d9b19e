/* Generates random trees of routes, and stops and restarts them at random moments, gracefully or by force, with a
 * store. Every accepted message must be delivered or stored: after a last start, with the failures repaired and
 * the kept messages replayed, it must have reached every *checkpoint* in the tree. If no stop was forced and no step
 * failed, it must have reached each exactly as often as with no restart. */

#include "../random-trial.h"
#include "store-fixture.h"

constexpr guint MAX_ROUTES = 5;
constexpr guint MAX_MESSAGES = 12;
constexpr guint MAX_NESTING = 3;
constexpr guint MAX_CHECKPOINTS = 64;
constexpr guint MAX_RESTARTS = 3;

typedef struct _Trial Trial;

typedef struct
{
  Trial *trial;
  guint expected_count; /* for each message, since the enclosing splits multiply it */
  _Atomic guint counts[MAX_MESSAGES];
} Checkpoint;

struct _Trial
{
  GRand *random;
  RouteFixture *fixture;
  GString *routes;
  guint route_count;
  Checkpoint checkpoints[MAX_CHECKPOINTS];
  guint checkpoint_count;
  DroverFuture *sends[MAX_MESSAGES]; /* NULL if the message has not been sent, or was rejected */
  guint message_count;
  gboolean may_repeat; /* stops may be forced, and steps may fail */
  _Atomic gboolean is_failing;
  _Atomic gboolean is_forced;
  _Atomic int checkpoints_until_stop;
};

static void
request_stop (Trial *trial)
{
  if (trial->is_forced)
    drover_context_force_stop (trial->fixture->context);
  else
    drover_context_stop_async (trial->fixture->context, NULL, NULL, NULL);
}

/* The header "members" has one letter for each message that the exchange contains. */
static const char *
get_members (DroverExchange *exchange)
{
  return drover_value_get_text (drover_exchange_get_header (exchange, "members"));
}

static DroverExchange *
merge_members (DroverExchange *old_exchange, DroverExchange *new_exchange, gpointer data)
{
  g_autofree char *members =
      g_strconcat (old_exchange != NULL ? get_members (old_exchange) : "", get_members (new_exchange), NULL);

  drover_exchange_set_header (new_exchange, "members", drover_value_new_text (members, -1));
  return drover_exchange_ref (new_exchange);
}

static gboolean
reach_checkpoint (DroverExchange *exchange, gpointer data, GError **error)
{
  Checkpoint *checkpoint = data;

  for (const char *member = get_members (exchange); *member != '\0'; member++)
    atomic_fetch_add (&checkpoint->counts[*member - 'a'], 1);
  if (atomic_fetch_sub (&checkpoint->trial->checkpoints_until_stop, 1) == 1)
    request_stop (checkpoint->trial);
  return TRUE;
}

static gboolean
fail_some_messages (DroverExchange *exchange, gpointer data, GError **error)
{
  if (!((Trial *) data)->is_failing || *get_members (exchange) % 3 != 0)
    return TRUE;

  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "failed on purpose");
  return FALSE;
}

static void write_steps (Trial *trial, GString *yaml, guint nesting, guint multiplier);

/* Adds a route, and returns the URI of its source. */
static char *
write_route (Trial *trial, gboolean is_seda, guint nesting, guint multiplier)
{
  char *uri = g_strdup_printf ("%s:r%u", is_seda ? "seda" : "direct", trial->route_count++);
  g_autoptr (GString) yaml = g_string_new (NULL);

  g_string_printf (yaml, "- from: {uri: '%s%s', steps: [", uri,
                   is_seda ? PICK (trial->random, "", "?size=1", "?concurrentConsumers=2", "?maxInFlight=1") : "");
  write_steps (trial, yaml, nesting, multiplier);
  g_string_append_printf (trial->routes, "%s]}\n", yaml->str);
  return uri;
}

static void
write_send (Trial *trial, GString *yaml, guint nesting, guint multiplier)
{
  gboolean is_seda = pick_index (trial->random, 3) > 0;
  g_autofree char *uri = write_route (trial, is_seda, nesting, multiplier);

  g_string_append_printf (yaml, "{%s: '%s%s'}, ", PICK (trial->random, "to", "to", "wireTap"), uri,
                          is_seda ? PICK (trial->random, "", "", "", "?waitForTaskToComplete=Always&timeout=0") : "");
}

static void
write_block (Trial *trial, GString *yaml, guint nesting, guint multiplier)
{
  guint kind = pick_index (trial->random, 5);

  if (kind < 2)
    g_string_append_printf (yaml,
                            "{aggregate: {correlationExpression: {constant: k}, aggregationStrategy: merge-members, "
                            "completionTimeout: 1, %s",
                            PICK (trial->random, "", "completionSize: 3, ", "forceCompletionOnStop: true, "));
  else if (kind == 2)
    g_string_append_printf (yaml, "{split: {constant: 'a,b', parallelProcessing: %s, ",
                            PICK (trial->random, "false", "false", "true"));
  else
    g_string_append (yaml,
                     PICK (trial->random, "{step: {", "{loop: {constant: 1, ", "{doTry: {doFinally: {steps: []}, "));

  g_string_append (yaml, "steps: [");
  write_steps (trial, yaml, nesting, kind == 2 ? 2 * multiplier : multiplier);
  g_string_append (yaml, "]}}, ");
}

/* Writes some steps, and a checkpoint after them. */
static void
write_steps (Trial *trial, GString *yaml, guint nesting, guint multiplier)
{
  Checkpoint *checkpoint = &trial->checkpoints[trial->checkpoint_count];
  g_autofree char *name = g_strdup_printf ("checkpoint%u", trial->checkpoint_count++);

  checkpoint->trial = trial;
  checkpoint->expected_count = multiplier;
  fixture_add_processor (trial->fixture, name, reach_checkpoint, checkpoint);

  for (guint count = 1 + pick_index (trial->random, 2); count > 0; count--)
    {
      guint kind = pick_index (trial->random, nesting < MAX_NESTING ? 8 : 2);

      if (kind == 0)
        g_string_append (yaml, "{process: fail-some}, ");
      else if (kind == 1)
        g_string_append (yaml,
                         PICK (trial->random, "{threads: {poolSize: 1}}, ", "{setProperty: {name: p, constant: 1}}, "));
      else if (kind < 5 && trial->route_count < MAX_ROUTES)
        write_send (trial, yaml, nesting + 1, multiplier);
      else
        write_block (trial, yaml, nesting + 1, multiplier);
    }

  g_string_append_printf (yaml, "{process: %s}", name);
}

/* Sends up to @count more messages, and stops the context meanwhile or afterwards. */
static void
run_until_stopped (Trial *trial, const char *uri, guint count)
{
  for (; count > 0 && trial->message_count < MAX_MESSAGES; count--, trial->message_count++)
    {
      g_autoptr (DroverExchange) exchange = drover_exchange_new ();

      drover_exchange_set_header (exchange, "members",
                                  drover_value_new_text (&(char){ 'a' + trial->message_count }, 1));
      trial->sends[trial->message_count] =
          drover_context_send (trial->fixture->context, uri, exchange, NULL, DROVER_UNTIL_ROUTED, NULL);
      g_main_context_iteration (NULL, FALSE);
    }

  /* This only varies the moment of the stop. */
  for (guint i = pick_index (trial->random, 4); i > 0 && trial->checkpoints_until_stop > 0; i--)
    g_usleep (50);

  if (trial->is_forced)
    fixture_force_stop (trial->fixture);
  else
    fixture_stop (trial->fixture);
  while (g_main_context_iteration (NULL, FALSE))
    continue;
}

static gboolean
is_accepted (Trial *trial, guint message)
{
  return trial->sends[message] != NULL && drover_future_wait (trial->sends[message], 0, NULL, NULL);
}

static gboolean
is_everything_delivered (Trial *trial)
{
  for (guint i = 0; i < trial->message_count; i++)
    for (guint j = 0; j < trial->checkpoint_count && is_accepted (trial, i); j++)
      if (trial->checkpoints[j].counts[i] < trial->checkpoints[j].expected_count)
        return FALSE;

  return TRUE;
}

static gboolean
is_store_empty (Trial *trial)
{
  DroverStoreCounts counts = fixture_count_stored (trial->fixture);

  return counts.restorable + counts.claimed + counts.kept == 0;
}

/* A message leaves the store only when all of its copies have ended, so an empty store means that nothing is left. */
static void
deliver_stored_messages (Trial *trial)
{
  trial->is_failing = FALSE;
  trial->checkpoints_until_stop = -1;
  if (is_store_empty (trial))
    return;

  fixture_replay (trial->fixture);
  fixture_restart (trial->fixture);
  wait_until (is_store_empty (trial));
  fixture_stop (trial->fixture);
}

static void
run_trial (guint32 seed, gboolean uses_sqlite)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (GString) routes = g_string_new (NULL);
  g_autofree Trial *trial = g_new0 (Trial, 1);
  g_autoptr (RouteFixture) fixture = uses_sqlite ? fixture_new_with_store (NULL) : fixture_new_with_memory_store ();
  g_autoptr (DroverAggregationStrategy) strategy = drover_aggregation_strategy_new (merge_members, NULL, NULL);

  trial->random = random;
  trial->fixture = fixture;
  trial->routes = routes;
  trial->may_repeat = pick_index (random, 4) > 0;
  drover_context_register (fixture->context, "merge-members", G_OBJECT (strategy));
  fixture_add_processor (fixture, "fail-some", fail_some_messages, trial);

  g_autofree char *uri = write_route (trial, pick_index (random, 3) > 0, 0, 1);

  if (is_seed_verbose ())
    g_printerr ("seed %u\n%s", seed, routes->str);
  fixture_load (fixture, routes->str);

  for (guint count = 1 + pick_index (random, MAX_RESTARTS); count > 0; count--)
    {
      trial->is_forced = trial->may_repeat && pick_index (random, 3) > 0;
      trial->is_failing = trial->may_repeat && pick_index (random, 2);
      trial->checkpoints_until_stop = 1 + (int) pick_index (random, 4 * trial->checkpoint_count);
      fixture_restart (fixture);
      run_until_stopped (trial, uri, 1 + pick_index (random, MAX_MESSAGES / 2));
    }

  deliver_stored_messages (trial);
  g_assert_true (is_everything_delivered (trial));

  for (guint i = 0; i < trial->message_count; i++)
    {
      for (guint j = 0; j < trial->checkpoint_count && !trial->may_repeat && is_accepted (trial, i); j++)
        g_assert_cmpuint (trial->checkpoints[j].counts[i], ==, trial->checkpoints[j].expected_count);
      g_clear_pointer (&trial->sends[i], drover_future_unref);
    }
}

static void
run_memory_trial (guint32 seed)
{
  run_trial (seed, FALSE);
}

static void
run_sqlite_trial (guint32 seed)
{
  run_trial (seed, TRUE);
}

/* Opening and committing an SQLite database takes most of a trial's time, so most seeds use the memory store. */
static void
test_memory_store (void)
{
  run_seeds (run_memory_trial, get_test_size (300, 3000));
}

static void
test_sqlite_store (void)
{
  run_seeds (run_sqlite_trial, get_test_size (50, 500));
}

int
main (int argc, char **argv)
{
  /* Nothing here survives a crash of the machine, so the store need not wait for a disk. */
  if (g_file_test ("/dev/shm", G_FILE_TEST_IS_DIR))
    g_setenv ("TMPDIR", "/dev/shm", TRUE);

  fixture_test_init (&argc, &argv);
  g_test_add_func ("/random-restarts/memory", test_memory_store);
  g_test_add_func ("/random-restarts/sqlite", test_sqlite_store);
  return g_test_run ();
}
