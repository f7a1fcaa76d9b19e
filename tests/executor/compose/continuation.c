/* Chains: their outcomes, ownership, cancellation and stack use. */

#include "compose-fixture.h"

static DroverFuture *
recover_with_value (DroverFuture *source, gpointer data, GError **error)
{
  g_auto (GValue) value = G_VALUE_INIT;

  g_value_set_string (g_value_init (&value, G_TYPE_STRING), drover_future_get_error (source)->message);
  return drover_future_new_for_value (&value);
}

static DroverFuture *
return_future (DroverFuture *source, gpointer future, GError **error)
{
  return drover_future_ref (future);
}

static DroverFuture *
fail_step (DroverFuture *source, gpointer data, GError **error)
{
  return fail_task (NULL, error);
}

static void
test_triggers (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  DroverExecutor *executors[] = { fixture.pool, NULL };

  for (gsize i = 0; i < G_N_ELEMENTS (executors); i++)
    {
      _Atomic int skipped_count = 0, finally_count = 0;
      g_autoptr (DroverFuture) last = fixture_submit (&fixture, fail_task, NULL);

      extend_chain (&last, drover_future_then (last, executors[i], count_step, &skipped_count, NULL));
      extend_chain (&last, drover_future_finally (last, executors[i], count_step, &finally_count, increment_counter));
      extend_chain (&last, drover_future_catch (last, executors[i], recover_with_value, NULL, NULL));
      extend_chain (&last, drover_future_catch (last, executors[i], count_step, &skipped_count, increment_counter));
      extend_chain (&last, drover_future_finally (last, executors[i], count_step, &finally_count, NULL));
      wait_for_future (last);
      g_assert_null (drover_future_get_error (last));
      g_assert_cmpstr (g_value_get_string (drover_future_get_value (last)), ==, "missing");
      g_assert_cmpint (skipped_count, ==, 1);
      g_assert_cmpint (finally_count, ==, 3);
      assert_future_fails (drover_future_finally (last, executors[i], fail_step, NULL, NULL), G_IO_ERROR_NOT_FOUND);
    }
}

static gpointer
return_result (gpointer result, gpointer data, GError **error)
{
  return result;
}

static void
test_result_is_freed_once (void)
{
  _Atomic int free_count = 0;
  DroverFuture *last = drover_future_new_for_result (&free_count, increment_counter);

  extend_chain (&last, drover_future_map (last, NULL, return_result, NULL, NULL, increment_counter));
  extend_chain (&last, drover_future_shield (last));
  g_assert_true (drover_future_get_result (last) == &free_count);
  g_assert_null (drover_future_get_value (last));
  g_assert_cmpint (free_count, ==, 0);
  drover_future_unref (last);
  g_assert_cmpint (free_count, ==, 1);
}

static void
test_returned_future (void)
{
  g_autoptr (DroverFuture) source = drover_future_new_for_result (NULL, NULL);
  g_autoptr (DroverFuture) first = drover_future_new_promise ();
  g_autoptr (DroverFuture) second = drover_future_new_promise ();
  g_autoptr (DroverFuture) completing = drover_future_then (source, NULL, return_future, first, NULL);
  g_autoptr (DroverFuture) cancelled = drover_future_then (source, NULL, return_future, second, NULL);

  assert_state (completing, PENDING);
  drover_future_resolve (first, g_strdup ("text"), g_free);
  g_assert_cmpstr (drover_future_get_result (completing), ==, "text");
  drover_future_cancel (cancelled);
  assert_state (second, CANCELLED);
  assert_state (cancelled, CANCELLED);
}

static void
test_cancel_ends_after_running_source (gconstpointer factory)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverFuture) last = start_blocker (&blocker, fixture.pool);
  _Atomic int skipped_count = 0, finally_count = 0;

  extend_chain (&last, drover_future_catch (last, fixture.pool, count_step, &skipped_count, NULL));
  extend_chain (&last, drover_future_finally (last, fixture.pool, count_step, &finally_count, NULL));
  extend_chain (&last, drover_future_then (last, fixture.pool, count_step, &skipped_count, NULL));
  g_assert_true (drover_future_cancel (last));
  wait_for_future (blocker.interrupted);
  assert_state (last, PENDING);
  g_assert_cmpint (finally_count, ==, 0);

  release_blocker (&blocker);
  assert_future_fails (g_steal_pointer (&last), G_IO_ERROR_CANCELLED);
  g_assert_cmpint (skipped_count, ==, 0);
  g_assert_cmpint (finally_count, ==, 1);
}

static void
test_cancel_keeps_needed_source (void)
{
  g_autoptr (DroverFuture) source = drover_future_new_promise ();
  g_autoptr (DroverFuture) shielded = drover_future_shield (source);

  drover_future_cancel (shielded);
  assert_state (shielded, CANCELLED);

  g_autoptr (DroverFuture) first = drover_future_map (source, NULL, add_one, NULL, NULL, NULL);
  g_autoptr (DroverFuture) second = drover_future_map (source, NULL, add_one, NULL, NULL, NULL);

  drover_future_cancel (first);
  assert_state (first, CANCELLED);
  assert_state (source, PENDING);
  drover_future_cancel (second);
  assert_state (source, CANCELLED);
}

static void
test_full_pool (gconstpointer factory)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverExecutor) pool = create_small_pool (fixture.manager, 1);
  g_autoptr (DroverFuture) blocking = start_blocker (&blocker, pool);
  g_autoptr (DroverFuture) source = drover_future_new_promise ();
  DroverFuture *links[20];

  for (gsize i = 0; i < G_N_ELEMENTS (links); i++)
    links[i] = drover_future_map (source, pool, add_one, NULL, NULL, NULL);
  drover_future_resolve (source, GSIZE_TO_POINTER (6), NULL);
  assert_state (links[G_N_ELEMENTS (links) - 1], PENDING);

  release_blocker (&blocker);
  for (gsize i = 0; i < G_N_ELEMENTS (links); i++)
    g_assert_cmpuint (GPOINTER_TO_SIZE (join_future (links[i])), ==, 7);
}

static DroverFuture *
read_trace (DroverFuture *source, gpointer trace, GError **error)
{
  g_assert_cmpstr (drover_task_local_get_string (trace), ==, "request-7");
  return NULL;
}

static DroverFuture *
check_main_thread (DroverFuture *source, gpointer thread, GError **error)
{
  g_assert_true (g_thread_self () == thread);
  return NULL;
}

static void
test_context_and_locals (gconstpointer factory)
{
  g_autoptr (DroverTaskLocal) trace = drover_task_local_new ("trace");
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverFuture) source = drover_future_new_promise ();

  drover_task_local_set_string (trace, "request-7");

  DroverFuture *last = drover_future_then (source, fixture.pool, read_trace, trace, NULL);

  extend_chain (&last, drover_future_then (last, NULL, read_trace, trace, NULL));
  extend_chain (&last, drover_future_then_in_context (last, NULL, read_trace, trace, NULL));
  extend_chain (&last, drover_future_then (last, fixture.pool, read_trace, trace, NULL));
  extend_chain (&last, drover_future_then_in_context (last, NULL, check_main_thread, g_thread_self (), NULL));
  drover_task_local_unset (trace);
  drover_future_resolve (source, NULL, NULL);
  join_future (last);
  g_assert_null (drover_task_local_get_string (trace));
}

/* Runs on a virtual thread, whose stack is small. */
static gpointer
end_long_chains (gpointer data, GError **error)
{
  gsize length = get_test_size (30000, 1000000);

  enum
  {
    COMPLETE,
    FAIL,
    CANCEL,
    FREE
  };

  for (int ending = COMPLETE; ending <= FREE; ending++)
    {
      g_autoptr (DroverFuture) first = drover_future_new_promise ();
      g_autoptr (DroverFuture) last = drover_future_ref (first);

      for (gsize i = 0; i < length; i++)
        {
          extend_chain (&last, drover_future_map (last, NULL, add_one, NULL, NULL, NULL));
          if (i % 2 == 0)
            extend_chain (&last, drover_future_any (&last, 1));
        }

      if (ending == COMPLETE)
        drover_future_resolve (first, NULL, NULL);
      else if (ending == FAIL)
        reject_promise (first, G_IO_ERROR_BUSY);
      else if (ending == CANCEL)
        drover_future_cancel (last);
      else
        g_clear_pointer (&first, drover_future_unref);

      const GError *cause = drover_future_get_error (last);

      if (ending == COMPLETE)
        g_assert_cmpuint (GPOINTER_TO_SIZE (drover_future_get_result (last)), ==, length);
      else if (ending == FREE)
        g_assert_error (cause, DROVER_ERROR, DROVER_ERROR_FAILED);
      else
        g_assert_error (cause, G_IO_ERROR, (ending == FAIL ? G_IO_ERROR_BUSY : G_IO_ERROR_CANCELLED));
    }

  return NULL;
}

static void
test_long_chains (void)
{
  g_auto (PoolFixture) fixture = create_fixture ("virtual");

  join_future (fixture_submit (&fixture, end_long_chains, NULL));
}

typedef struct
{
  DroverExecutor *pool;
  _Atomic int finally_count, destroy_count;
} RandomGraph;

static DroverFuture *
submit_next_task (DroverFuture *source, gpointer graph, GError **error)
{
  return drover_executor_submit (((RandomGraph *) graph)->pool, return_data, NULL, NULL, error);
}

static DroverFuture *
count_finally (DroverFuture *source, gpointer graph, GError **error)
{
  g_assert_cmpint (drover_future_get_state (source), >=, DROVER_FUTURE_STATE_COMPLETED);
  ((RandomGraph *) graph)->finally_count++;
  return submit_next_task (source, graph, error);
}

static void
count_destroy (gpointer graph)
{
  ((RandomGraph *) graph)->destroy_count++;
}

/* Whatever is cancelled, every future ends, every finally runs, and every destroy notify runs once. */
static void
test_random_graphs (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);

  for (guint round = 0; round < get_test_size (100, 3000); round++)
    {
      g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
      RandomGraph graph = { fixture.pool };
      int finally_count = 0, link_count = 0;

      g_ptr_array_add (futures, fixture_submit (&fixture, round % 4 == 0 ? fail_task : return_data, NULL));
      while (futures->len < 30)
        {
          DroverFuture *inputs[] = {
            futures->pdata[g_test_rand_int_range (MAX ((int) futures->len - 3, 0), futures->len)],
            futures->pdata[g_test_rand_int_range (0, futures->len)]
          };
          DroverExecutor *pool = g_test_rand_bit () ? fixture.pool : NULL;
          int operation = g_test_rand_int_range (0, 8);

          if (operation <= DROVER_TRIGGER_FINALLY)
            g_ptr_array_add (futures, drover_future_continue_full (
                                          inputs[0], operation, pool, DROVER_PLACEMENT_ANYWHERE, NULL,
                                          operation == DROVER_TRIGGER_FINALLY ? count_finally : submit_next_task,
                                          &graph, count_destroy));
          else if (operation == 3)
            g_ptr_array_add (futures, drover_future_all (inputs, 2));
          else if (operation == 4)
            g_ptr_array_add (futures, drover_future_first_success (inputs, 2));
          else if (operation == 5)
            g_ptr_array_add (futures, fixture_submit (&fixture, return_data, NULL));
          else
            drover_future_cancel (inputs[0]);

          link_count += operation <= DROVER_TRIGGER_FINALLY;
          finally_count += operation == DROVER_TRIGGER_FINALLY;
        }

      for (guint i = 0; i < futures->len; i++)
        g_assert_cmpint (drover_future_wait_any ((DroverFuture **) &futures->pdata[i], 1, TEST_TIMEOUT, NULL, NULL), ==,
                         0);
      g_assert_cmpint (graph.finally_count, ==, finally_count);
      g_assert_cmpint (graph.destroy_count, ==, link_count);
    }
}

static DroverFuture *
return_broken_promise (DroverFuture *source, gpointer data, GError **error)
{
  return drover_future_new_promise ();
}

static void
test_returned_promise_has_no_holder (void)
{
  g_autoptr (DroverFuture) source = drover_future_new_for_result (NULL, NULL);
  g_autoptr (DroverFuture) step = drover_future_then (source, NULL, return_broken_promise, NULL, NULL);

  g_assert_error (drover_future_get_error (step), DROVER_ERROR, DROVER_ERROR_FAILED);
}

/* The source is a step, so its first dependency is attached without a lock. */
static void
test_cancel_each_dependent (void)
{
  for (int is_oldest_first = 0; is_oldest_first <= 1; is_oldest_first++)
    {
      g_autoptr (DroverFuture) promise = drover_future_new_promise ();
      g_autoptr (DroverFuture) source = drover_future_map (promise, NULL, add_one, NULL, NULL, NULL);
      g_autoptr (GPtrArray) steps = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
      guint step_count = get_test_size (10000, 500000);
      _Atomic int finally_count = 0;

      g_ptr_array_add (steps, drover_future_map (source, NULL, add_one, NULL, NULL, NULL));
      while (steps->len < step_count)
        g_ptr_array_add (steps, drover_future_finally (source, NULL, count_step, &finally_count, NULL));

      for (guint i = 0; i < step_count; i++)
        {
          assert_state (promise, PENDING);
          drover_future_cancel (steps->pdata[is_oldest_first ? i : step_count - 1 - i]);
        }
      assert_state (promise, CANCELLED);
      assert_state (steps->pdata[0], CANCELLED);
      g_assert_cmpint (finally_count, ==, step_count - 1);
    }
}

typedef struct
{
  DroverExecutor *pool;
  guint64 step_count;
  gboolean has_task_run;
} ChainState;

static gpointer
check_counters_and_bound (gpointer result, gpointer data, GError **error)
{
  ChainState *state = data;
  DroverExecutorCounters counters;

  drover_executor_get_counters (state->pool, &counters);
  g_assert_cmpuint (counters.completed, ==, state->step_count++);
  g_assert_null (drover_executor_try_submit (state->pool, NULL, return_data, NULL, NULL, NULL, NULL));
  return NULL;
}

/* Each step occupies the only slot of the pool, whether or not it has passed through the queue. */
static void
test_steps_count_as_tasks (void)
{
  g_auto (PoolFixture) fixture = create_fixture ("platform");
  g_autoptr (DroverExecutor) pool = create_small_pool (fixture.manager, 0);
  g_autoptr (DroverFuture) promise = drover_future_new_promise ();
  DroverFuture *last = drover_future_ref (promise);
  ChainState state = { pool };
  DroverExecutorCounters counters;

  for (int i = 0; i < 100; i++)
    extend_chain (&last, drover_future_map (last, pool, check_counters_and_bound, &state, NULL, NULL));
  drover_future_resolve (promise, NULL, NULL);
  join_future (last);
  drover_executor_get_counters (pool, &counters);
  g_assert_cmpuint (counters.completed, ==, 100);
  join_future (drover_executor_submit (pool, return_data, NULL, NULL, NULL));
}

static void
record_task_run (gpointer state)
{
  ((ChainState *) state)->has_task_run = TRUE;
}

static gpointer
enqueue_task (gpointer result, gpointer data, GError **error)
{
  ChainState *state = data;

  g_assert_true (state->step_count++ == 0 || state->has_task_run);
  state->has_task_run = FALSE;
  drover_executor_enqueue (state->pool, record_task_run, state, NULL, error);
  return NULL;
}

static void
test_step_does_not_overtake_queued_task (void)
{
  ChainState state = {};
  g_auto (PoolFixture) fixture = create_fixture ("platform");
  g_autoptr (DroverExecutor) pool = state.pool = create_small_pool (fixture.manager, -1);
  g_autoptr (DroverFuture) promise = drover_future_new_promise ();
  DroverFuture *last = drover_future_ref (promise);

  for (int i = 0; i < 10; i++)
    extend_chain (&last, drover_future_map (last, pool, enqueue_task, &state, NULL, NULL));
  drover_future_resolve (promise, NULL, NULL);
  join_future (last);
}

static gpointer
resolve_promise (gpointer promise, GError **error)
{
  drover_future_resolve (promise, NULL, NULL);
  return NULL;
}

/* Only the step keeps its pool from terminating, and it ends while another thread may still be submitting it. */
static void
test_step_outlives_pool_reference (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);

  for (guint round = 0; round < get_test_size (30, 2000); round++)
    {
      DroverExecutor *pool = create_small_pool (fixture.manager, -1);
      g_autoptr (DroverFuture) promise = drover_future_new_promise ();
      g_autoptr (DroverFuture) step = drover_future_map (promise, pool, add_one, NULL, NULL, NULL);

      g_object_unref (pool);

      DroverFuture *resolver = fixture_submit (&fixture, resolve_promise, promise);

      if (round % 2 == 0)
        {
          wait_for_future (promise);
          drover_future_cancel (step);
        }
      g_assert_cmpint (drover_future_wait_any (&step, 1, TEST_TIMEOUT, NULL, NULL), ==, 0);
      join_future (resolver);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_test_for_each_factory ("triggers", test_triggers);
  add_test_for_each_factory ("cancel-ends-after-running-source", test_cancel_ends_after_running_source);
  add_test_for_each_factory ("full-pool", test_full_pool);
  add_test_for_each_factory ("context-and-locals", test_context_and_locals);
  add_test_for_each_factory ("random-graphs", test_random_graphs);
  g_test_add_func ("/result-is-freed-once", test_result_is_freed_once);
  g_test_add_func ("/returned-future", test_returned_future);
  g_test_add_func ("/cancel-keeps-needed-source", test_cancel_keeps_needed_source);
  g_test_add_func ("/long-chains", test_long_chains);
  g_test_add_func ("/returned-promise-has-no-holder", test_returned_promise_has_no_holder);
  g_test_add_func ("/cancel-each-dependent", test_cancel_each_dependent);
  g_test_add_func ("/steps-count-as-tasks", test_steps_count_as_tasks);
  g_test_add_func ("/step-does-not-overtake-queued-task", test_step_does_not_overtake_queued_task);
  add_test_for_each_factory ("step-outlives-pool-reference", test_step_outlives_pool_reference);
  return g_test_run ();
}
