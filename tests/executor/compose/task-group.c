/* Task groups: failure, limits, order of completion, nesting, and the lifetime of their tasks. */

#include "compose-fixture.h"

static void
test_failure (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);

  for (int collects = 0; collects <= 1; collects++)
    {
      g_auto (Blocker) blocker = blocker_new ();
      g_autoptr (GError) error = NULL;
      g_autoptr (DroverTaskGroup) group = drover_task_group_new (
          fixture.pool, collects ? DROVER_TASK_GROUP_COLLECT_ERRORS : DROVER_TASK_GROUP_DEFAULT, 0);

      drover_task_group_submit (group, run_blocker, &blocker, NULL, NULL);
      wait_for_future (blocker.started);
      drover_task_group_submit (group, fail_task, NULL, NULL, NULL);
      assert_future_fails (drover_task_group_wait_next (group, TEST_TIMEOUT, NULL, NULL), G_IO_ERROR_NOT_FOUND);
      g_assert_cmpint (drover_task_group_is_cancelled (group), ==, !collects);
      g_assert_cmpint (drover_task_group_submit (group, return_data, NULL, NULL, NULL), ==, collects);
      if (!collects)
        wait_for_future (blocker.interrupted);

      release_blocker (&blocker);
      g_assert_false (drover_task_group_join (group, TEST_TIMEOUT, NULL, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);
      g_assert_true (blocker.has_returned);
    }
}

static DroverFuture *
return_promise (gpointer promise, GError **error)
{
  return drover_future_ref (promise);
}

static void
test_completion_order (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (fixture.pool, DROVER_TASK_GROUP_DEFAULT, 0);
  g_autoptr (GError) error = NULL;
  DroverFuture *promises[3];

  for (gsize i = 0; i < G_N_ELEMENTS (promises); i++)
    {
      promises[i] = drover_future_new_promise ();
      drover_future_unref (
          drover_task_group_compute (group, DROVER_PLACEMENT_ANYWHERE, NULL, return_promise, promises[i], NULL, NULL));
    }

  g_assert_null (drover_task_group_wait_next (group, 0, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_clear_error (&error);
  for (gsize i = G_N_ELEMENTS (promises); i-- > 0;)
    {
      drover_future_resolve (promises[i], &promises[i], NULL);
      g_assert_true (join_future (drover_task_group_wait_next (group, TEST_TIMEOUT, NULL, NULL)) == &promises[i]);
      drover_future_unref (promises[i]);
    }
  g_assert_null (drover_task_group_wait_next (group, -1, NULL, &error));
  g_assert_no_error (error);
}

typedef struct
{
  DroverTaskGroup *group;
  DroverTaskLocal *trace;
  _Atomic int running_count, run_count;
} LimitState;

static gpointer
check_limit (gpointer data, GError **error)
{
  LimitState *state = data;

  g_assert_cmpint (++state->running_count, <=, 2);
  g_assert_cmpstr (drover_task_local_get_string (state->trace), ==, "parent");
  drover_sleep (20, NULL, NULL);
  if (++state->run_count <= 10)
    g_assert_true (drover_task_group_submit (state->group, check_limit, state, NULL, NULL));
  state->running_count--;
  return NULL;
}

static void
test_limit (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverTaskLocal) trace = drover_task_local_new ("trace");
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (fixture.pool, DROVER_TASK_GROUP_DISCARD_RESULTS, 2);
  LimitState state = { group, trace };

  drover_task_local_set_string (trace, "parent");
  for (int i = 0; i < 50; i++)
    g_assert_true (drover_task_group_submit (group, check_limit, &state, NULL, NULL));
  drover_task_local_unset (trace);
  g_assert_true (drover_task_group_join (group, TEST_TIMEOUT, NULL, NULL));
  g_assert_cmpint (state.run_count, ==, 60);
}

static void
test_rejection (gconstpointer factory)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (fixture.pool, DROVER_TASK_GROUP_DEFAULT, 1);
  g_autoptr (GError) error = NULL;
  _Atomic int destroy_count = 0;

  drover_task_options_set_submit_mode (options, DROVER_SUBMIT_MODE_TRY);
  drover_task_group_submit (group, run_blocker, &blocker, NULL, NULL);
  g_assert_null (
      drover_task_group_submit_full (group, options, return_data, &destroy_count, increment_counter, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
  g_clear_error (&error);
  release_blocker (&blocker);
  g_assert_true (drover_task_group_join (group, TEST_TIMEOUT, NULL, NULL));

  drover_executor_shutdown (fixture.pool);
  g_assert_false (drover_task_group_submit (group, return_data, &destroy_count, increment_counter, NULL));
  g_assert_false (drover_task_group_join (group, TEST_TIMEOUT, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
  g_assert_cmpint (destroy_count, ==, 2);
}

typedef struct
{
  DroverExecutor *pool;
  Blocker *child;
  gboolean joins;
} Parent;

static gpointer
run_parent (gpointer data, GError **error)
{
  Parent *parent = data;

  {
    g_autoptr (DroverTaskGroup) group = drover_task_group_new (parent->pool, DROVER_TASK_GROUP_DEFAULT, 0);

    drover_task_group_submit (group, run_blocker, parent->child, NULL, NULL);
    if (parent->joins)
      {
        drover_task_group_join (group, -1, NULL, error);
        g_assert_true (parent->child->has_returned);
      }
    else
      drover_sleep (-1, NULL, error);
  }

  g_assert_true (parent->child->has_returned);
  return NULL;
}

static void
test_cancelled_parent_outlives_child (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverExecutor) small_pool = create_small_pool (fixture.manager, -1);
  Parent parents[] = { { fixture.pool, NULL, FALSE }, { fixture.pool, NULL, TRUE }, { small_pool, NULL, TRUE } };

  for (gsize i = 0; i < G_N_ELEMENTS (parents); i++)
    {
      g_auto (Blocker) child = blocker_new ();

      parents[i].child = &child;

      DroverFuture *future = drover_executor_submit (parents[i].pool, run_parent, &parents[i], NULL, NULL);

      wait_for_future (child.started);
      drover_future_cancel (future);
      wait_for_future (child.interrupted);
      assert_state (future, RUNNING);
      release_blocker (&child);
      assert_future_fails (future, G_IO_ERROR_CANCELLED);
    }
}

typedef struct
{
  DroverExecutor *pool;
  guint depth;
  guint leaf_count;
} Tree;

static gpointer
count_leaves (gpointer data, GError **error)
{
  Tree *tree = data;
  Tree subtrees[3];
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (tree->pool, DROVER_TASK_GROUP_DEFAULT, tree->depth % 3);

  tree->leaf_count = tree->depth == 0;
  for (gsize i = 0; i < G_N_ELEMENTS (subtrees) && tree->depth > 0; i++)
    {
      subtrees[i] = (Tree){ tree->pool, tree->depth - 1 };
      drover_task_group_submit (group, count_leaves, &subtrees[i], NULL, NULL);
    }

  if (drover_task_group_join (group, -1, NULL, error) && tree->depth > 0)
    tree->leaf_count = subtrees[0].leaf_count + subtrees[1].leaf_count + subtrees[2].leaf_count;
  return NULL;
}

static void
test_nested (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverExecutor) small_pool = create_small_pool (fixture.manager, -1);
  Tree trees[] = { { small_pool, 5 }, { fixture.pool, 5 } };

  for (gsize i = 0; i < G_N_ELEMENTS (trees); i++)
    {
      join_future (drover_executor_submit (trees[i].pool, count_leaves, &trees[i], NULL, NULL));
      g_assert_cmpuint (trees[i].leaf_count, ==, 243);
    }
}

static gpointer
sleep_until_cancelled (gpointer data, GError **error)
{
  drover_sleep (-1, NULL, error);
  return NULL;
}

static void
store_result (GObject *source, GAsyncResult *result, gpointer location)
{
  *(GAsyncResult **) location = g_object_ref (result);
}

static void
test_interrupted_join (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);

  for (int is_async = 0; is_async <= 1; is_async++)
    {
      g_autoptr (DroverTaskGroup) group = drover_task_group_new (fixture.pool, DROVER_TASK_GROUP_DEFAULT, 0);
      g_autoptr (GCancellable) cancellable = g_cancellable_new ();
      g_autoptr (GAsyncResult) result = NULL;
      g_autoptr (GError) error = NULL;
      _Atomic int destroy_count = 0;

      drover_task_group_submit (group, sleep_until_cancelled, &destroy_count, increment_counter, NULL);
      if (is_async)
        {
          drover_task_group_join_async (group, cancellable, store_result, &result);
          g_cancellable_cancel (cancellable);
          while (result == NULL)
            g_main_context_iteration (NULL, TRUE);
          g_assert_false (drover_task_group_join_finish (group, result, &error));
        }
      else
        g_assert_false (drover_task_group_join (group, 1000, NULL, &error));

      g_assert_error (error, G_IO_ERROR, (is_async ? G_IO_ERROR_CANCELLED : G_IO_ERROR_TIMED_OUT));
      g_assert_cmpint (destroy_count, ==, 1);
    }
}

constexpr guint KEY_COUNT = 2;

typedef struct
{
  DroverExecutor *pool;
  guint child_count;
  guint run_counts[KEY_COUNT]; /* each is protected only by its key */
} KeyedState;

typedef struct
{
  guint *run_count;  /* of its key, in all the groups */
  guint *next_index; /* of its key, in its group */
  guint index;
} KeyedChild;

static gpointer
run_keyed_child (gpointer data, GError **error)
{
  KeyedChild *child = data;

  g_assert_cmpuint ((*child->next_index)++, ==, child->index);
  (*child->run_count)++;
  return NULL;
}

static gpointer
join_keyed_children (gpointer data, GError **error)
{
  KeyedState *state = data;
  guint next_indexes[KEY_COUNT] = {};
  g_autofree KeyedChild *children = g_new (KeyedChild, state->child_count);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (state->pool, DROVER_TASK_GROUP_DEFAULT, 0);

  /* Neither a task outside the group nor a cancelled one may block the children that have its key. */
  drover_task_options_set_key (options, "a");
  drover_task_options_set_submit_mode (options, DROVER_SUBMIT_MODE_ENQUEUE);
  for (int i = 0; i < 3; i++)
    {
      g_autoptr (DroverFuture) task =
          drover_executor_submit_with_options (state->pool, options, return_data, NULL, NULL, NULL, NULL);

      if (i != 1)
        drover_future_cancel (task);
    }

  for (guint i = 0; i < state->child_count; i++)
    {
      children[i] = (KeyedChild){ &state->run_counts[i % KEY_COUNT], &next_indexes[i % KEY_COUNT], i / KEY_COUNT };
      drover_task_options_set_key (options, i % KEY_COUNT == 0 ? "a" : "b");
      drover_future_unref (
          drover_task_group_submit_full (group, options, run_keyed_child, &children[i], NULL, NULL, NULL));
    }

  drover_task_group_join (group, -1, NULL, error);
  return NULL;
}

static void
test_nested_with_keys (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverExecutor) small_pool = create_small_pool (fixture.manager, -1);
  KeyedState states[] = { { small_pool, get_test_size (100, 20000) }, { fixture.pool, 100 } };

  for (gsize i = 0; i < G_N_ELEMENTS (states); i++)
    {
      DroverFuture *parents[8];

      for (gsize j = 0; j < G_N_ELEMENTS (parents); j++)
        parents[j] = drover_executor_submit (states[i].pool, join_keyed_children, &states[i], NULL, NULL);
      for (gsize j = 0; j < G_N_ELEMENTS (parents); j++)
        join_future (parents[j]);
      for (guint key = 0; key < KEY_COUNT; key++)
        g_assert_cmpuint (states[i].run_counts[key], ==, G_N_ELEMENTS (parents) * states[i].child_count / KEY_COUNT);
    }
}

static gpointer
join_many_children (gpointer pool, GError **error)
{
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (pool, DROVER_TASK_GROUP_DISCARD_RESULTS, 2);

  for (int i = 0; i < 100; i++)
    drover_task_group_submit (group, return_data, NULL, NULL, NULL);
  drover_task_group_join (group, -1, NULL, error);
  return NULL;
}

static void
test_joined_children_free_their_slots (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverExecutor) pool = create_small_pool (fixture.manager, 4);
  DroverExecutorCounters counters;

  join_future (drover_executor_submit (pool, join_many_children, pool, NULL, NULL));
  drover_executor_shutdown (pool);
  g_assert_true (drover_executor_await_termination (pool, TEST_TIMEOUT, NULL, NULL));
  drover_executor_get_counters (pool, &counters);
  g_assert_cmpuint (counters.completed, ==, 101);
  g_assert_cmpuint (counters.cancelled + counters.rejected + counters.queued, ==, 0);
}

static DroverFuture *
return_broken_promise (gpointer data, GError **error)
{
  return drover_future_new_promise ();
}

static void
test_child_returns_broken_promise (void)
{
  g_auto (PoolFixture) fixture = create_fixture ("platform");
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (fixture.pool, DROVER_TASK_GROUP_DEFAULT, 0);
  g_autoptr (GError) error = NULL;

  drover_future_unref (
      drover_task_group_compute (group, DROVER_PLACEMENT_ANYWHERE, NULL, return_broken_promise, NULL, NULL, NULL));
  g_assert_false (drover_task_group_join (group, TEST_TIMEOUT, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_FAILED);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_test_for_each_factory ("failure", test_failure);
  add_test_for_each_factory ("completion-order", test_completion_order);
  add_test_for_each_factory ("limit", test_limit);
  add_test_for_each_factory ("rejection", test_rejection);
  add_test_for_each_factory ("cancelled-parent-outlives-child", test_cancelled_parent_outlives_child);
  add_test_for_each_factory ("nested", test_nested);
  add_test_for_each_factory ("interrupted-join", test_interrupted_join);
  add_test_for_each_factory ("nested-with-keys", test_nested_with_keys);
  add_test_for_each_factory ("joined-children-free-their-slots", test_joined_children_free_their_slots);
  g_test_add_func ("/child-returns-broken-promise", test_child_returns_broken_promise);
  return g_test_run ();
}
