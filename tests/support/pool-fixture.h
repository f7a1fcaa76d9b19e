/* A fixture with one pool, for tests that submit tasks which wait, and then join them. */

#pragma once

#include "test-support.h"

/* Long enough for a slow machine; it only turns a hang into a failure. */
#define TEST_TIMEOUT (120 * G_TIME_SPAN_SECOND)

typedef struct
{
  DroverExecutorManager *manager;
  DroverExecutor *pool;
} PoolFixture;

/* The variable arguments are names and values of the virtual factory's properties, terminated by NULL. */
static inline PoolFixture
fixture_new (const char *factory, int max_queue_size, const char *first_property, ...)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  PoolFixture fixture = { drover_executor_manager_new (loader) };
  DroverThreadPoolFactory *virtual_factory = drover_executor_manager_get_factory (fixture.manager, "virtual", &error);
  va_list properties;

  g_assert_no_error (error);

  /* On a busy machine a preempted carrier looks pinned, and the warning would abort the test. */
  g_object_set (virtual_factory, "hold-warning", 0, NULL);
  va_start (properties, first_property);
  g_object_set_valist (G_OBJECT (virtual_factory), first_property, properties);
  va_end (properties);

  g_object_set (drover_executor_manager_get_default_profile (fixture.manager), "factory", factory, "max-queue-size",
                max_queue_size, NULL);
  fixture.pool = drover_executor_manager_create_pool (fixture.manager, "fixture", NULL, &error);
  g_assert_no_error (error);
  return fixture;
}

/* With one carrier and no spares, tasks start in order, and a wait that blocks instead of parking stops all other
 * tasks. */
static inline PoolFixture
fixture_new_single_carrier (const char *factory)
{
  return fixture_new (factory, -1, "carriers", 1, "spare-carriers", 0, NULL);
}

static inline void
fixture_clear (PoolFixture *self)
{
  g_autoptr (GError) error = NULL;

  drover_executor_manager_drain (self->manager, TEST_TIMEOUT, NULL, &error);
  g_assert_no_error (error);
  g_clear_object (&self->pool);
  g_clear_object (&self->manager);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (PoolFixture, fixture_clear)

static inline DroverFuture *
fixture_submit (PoolFixture *self, DroverCallFunc func, gpointer data)
{
  g_autoptr (GError) error = NULL;
  DroverFuture *future = drover_executor_submit (self->pool, func, data, NULL, &error);

  g_assert_no_error (error);
  return future;
}

/* Waits for @owned_future, which must succeed, releases it, and returns its result. */
static inline gpointer
join_future (DroverFuture *owned_future)
{
  g_autoptr (DroverFuture) future = owned_future;
  g_autoptr (GError) error = NULL;

  drover_future_wait (future, TEST_TIMEOUT, NULL, &error);
  g_assert_no_error (error);
  return drover_future_get_result (future);
}

/* Waits for @owned_future, which must fail with @code in G_IO_ERROR, and releases it. */
static inline void
assert_future_fails (DroverFuture *owned_future, GIOErrorEnum code)
{
  g_autoptr (DroverFuture) future = owned_future;
  g_autoptr (GError) error = NULL;

  drover_future_wait (future, TEST_TIMEOUT, NULL, &error);
  g_assert_error (error, G_IO_ERROR, (int) code);
  g_assert_cmpint (drover_future_get_state (future), >, DROVER_FUTURE_STATE_COMPLETED);
}

static inline gpointer
return_data (gpointer data, GError **error)
{
  return data;
}

/* On a single carrier, returns once every task submitted earlier has parked or ended. */
static inline void
fixture_wait_until_idle (PoolFixture *self)
{
  join_future (fixture_submit (self, return_data, NULL));
}

/* Registers @test for platform threads and for virtual threads. Its argument is the name of the factory. */
static inline void
add_test_for_both_thread_kinds (const char *name, GTestDataFunc test)
{
  static const char *const factories[] = { "platform", "virtual" };

  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    {
      g_autofree char *path = g_strconcat ("/", factories[i], "/", name, NULL);

      g_test_add_data_func (path, factories[i], test);
    }
}
