/* Creates and sizes the one pool on which all consumers run and exchanges resume.
 *
 * Its queue is unbounded, because the number of its tasks is bounded: each is a consumer task with a permit, or an
 * exchange in flight. It may grow until every permit has a thread, so that blocking steps in one route do not delay
 * another route. */

#include "consumer-pool-private.h"

#include "engine-state-private.h"
#include "executor/pool/executor-private.h"

#define POOL_NAME "routes"

constexpr guint MAX_CORE_THREADS = 16;
constexpr guint MAX_COUNTED_CONCURRENCY = 1000;
constexpr int EXTRA_THREADS = 20;
constexpr gint64 KEEP_ALIVE_SECONDS = 5;

void
drover_consumer_pool_init (DroverConsumerPool *self)
{
  self->replaced_pools = g_ptr_array_new_with_free_func (g_object_unref);
}

void
drover_consumer_pool_clear (DroverConsumerPool *self)
{
  g_autoptr (DroverScheduledExecutor) executor = load_relaxed (&self->executor);

  g_ptr_array_unref (self->replaced_pools);
}

/* For a start of the context: makes the next drover_engine_resize_consumer_pool () replace the executor. */
void
drover_consumer_pool_invalidate_locked (DroverConsumerPool *self)
{
  self->is_current = FALSE;
}

/* For the end of a forced shutdown: from now on, pools that are replaced live as long as the engine. */
void
drover_consumer_pool_retain_replaced (DroverConsumerPool *self)
{
  self->retains_replaced = TRUE;
}

/* Returns the profile for the current concurrency. Options set in the user's profile POOL_NAME take precedence. */
static DroverThreadPoolProfile *
create_profile (DroverConsumerPool *self, DroverExecutorManager *manager)
{
  DroverThreadPoolProfile *configured = drover_executor_manager_get_profile (manager, POOL_NAME);
  int core_size = (int) MIN (self->total_concurrency + 1, MAX (MAX_CORE_THREADS, self->max_route_concurrency + 1));

  if (configured != NULL && drover_thread_pool_profile_is_set (configured, "pool-size"))
    core_size = drover_thread_pool_profile_get_pool_size (configured);
  else if (configured != NULL && drover_thread_pool_profile_is_set (configured, "max-pool-size"))
    core_size = MIN (core_size, drover_thread_pool_profile_get_max_pool_size (configured));

  int concurrency = (int) MIN (self->total_concurrency, MAX_COUNTED_CONCURRENCY);
  int max_size = (int) MIN ((gint64) MAX (core_size, concurrency) + EXTRA_THREADS, G_MAXINT);
  g_autoptr (DroverThreadPoolProfile) defaults = drover_thread_pool_profile_build (
      NULL, "pool-size", core_size, "max-pool-size", max_size, "max-queue-size", -1, "keep-alive-time",
      KEEP_ALIVE_SECONDS, "time-unit", DROVER_TIME_UNIT_SECONDS, "allow-core-thread-time-out", TRUE, NULL);

  return configured != NULL ? drover_thread_pool_profile_inherit (configured, defaults) : g_steal_pointer (&defaults);
}

/* Returns the executor's core size and maximum size, packed into one number. */
static gint64
get_packed_sizes (DroverConsumerPool *self)
{
  g_autoptr (DroverThreadPoolProfile) profile =
      drover_executor_dup_profile (DROVER_EXECUTOR (load_relaxed (&self->executor)));

  return (gint64) drover_thread_pool_profile_get_pool_size (profile) << 32
         | (guint) drover_thread_pool_profile_get_max_pool_size (profile);
}

/* Adds @concurrency_change to the total. Unless that is negative, creates the pool if this start of the context has
 * none yet, or grows it. */
gboolean
drover_engine_resize_consumer_pool (DroverEngine *engine, int concurrency_change, GError **error)
{
  DROVER_ENGINE_LOCK (engine);
  DroverConsumerPool *self = &engine->consumer_pool;
  gboolean needs_growth = concurrency_change > 0
                          && (self->total_concurrency < MAX_COUNTED_CONCURRENCY
                              || (guint) concurrency_change > self->max_route_concurrency);

  self->total_concurrency += concurrency_change;
  self->max_route_concurrency = MAX ((int) self->max_route_concurrency, concurrency_change);

  /* If the sizes differ from `applied_sizes`, an operator has set them, and they are not overridden. */
  if (concurrency_change < 0
      || (self->is_current && (!needs_growth || !self->is_owned || get_packed_sizes (self) != self->applied_sizes)))
    return TRUE;

  g_autoptr (DroverThreadPoolProfile) profile = create_profile (self, engine->manager);

  if (self->is_current)
    {
      g_autoptr (DroverThreadPoolProfile) sizes = drover_thread_pool_profile_build (
          NULL, "pool-size", drover_thread_pool_profile_get_pool_size (profile), "max-pool-size",
          drover_thread_pool_profile_get_max_pool_size (profile), NULL);
      gboolean is_resized = drover_executor_configure (DROVER_EXECUTOR (load_relaxed (&self->executor)), sizes, error);

      self->applied_sizes = get_packed_sizes (self);
      return is_resized;
    }

  DroverScheduledExecutor *pool =
      drover_registry_dup_object (engine->registry, POOL_NAME, DROVER_TYPE_SCHEDULED_EXECUTOR);

  self->is_owned = pool == NULL;
  if (pool == NULL)
    pool = drover_executor_manager_create_scheduled_pool_from_profile (engine->manager, POOL_NAME, profile, error);
  if (pool == NULL)
    return FALSE;

  if (self->is_owned)
    DROVER_EXECUTOR (pool)->hides_futures = TRUE;
  drover_engine_release_replaced_pool (engine, atomic_exchange (&self->executor, pool));
  self->is_current = TRUE;
  self->applied_sizes = get_packed_sizes (self);

  /* Start the timer thread now: a consumer that could not schedule its timer later would never be woken. */
  return drover_timers_start (DROVER_EXECUTOR (pool)->timers, error);
}

/* Takes @pool, which may be NULL: the consumer pool or a step's, just replaced. After a forced shutdown it is kept,
 * since an abandoned step that is still running may be about to use it. */
void
drover_engine_release_replaced_pool (DroverEngine *engine, gpointer pool)
{
  DROVER_ENGINE_LOCK (engine);

  if (pool != NULL && engine->consumer_pool.retains_replaced)
    g_ptr_array_add (engine->consumer_pool.replaced_pools, pool);
  else if (pool != NULL)
    g_object_unref (pool);
}
