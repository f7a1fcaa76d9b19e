/**
 * DroverExecutor:
 *
 * A named, bounded pool of threads. A #DroverExecutorManager creates it.
 *
 * Since: 0.1
 */

#include "executor-private.h"
#include "executor/runner/runner-guard-private.h"
#include "executor/runner/runner-private.h"
#include "executor/runner/thread-pool-profile-private.h"
#include "hold-private.h"

#include <drover/config/drover-uri.h>

G_DEFINE_TYPE (DroverExecutor, drover_executor, G_TYPE_OBJECT)

enum
{
  PROP_NAME = 1,
  PROP_ID,
  PROP_FIRST_COUNTER,
};

static GParamSpec *name_property;

/* Dropping the last reference shuts the pool down, and it must stay alive until its tasks have finished, so dispose
 * resurrects it. g_object_unref () of GLib 2.74 keeps using a resurrected object after it has released its reference,
 * until it has dispatched the notifications queued during dispose. So take a reference here, queue a notification, and
 * shut down and drop that reference only in the dispatch. Otherwise another thread could free the pool too early. */
static void
drover_executor_dispose (GObject *object)
{
  DroverExecutor *self = DROVER_EXECUTOR (object);

  G_OBJECT_CLASS (drover_executor_parent_class)->dispose (object);

  if (self->dispose_state == DISPOSE_NOT_STARTED && self->owner != NULL)
    {
      self->dispose_state = DISPOSE_STARTED;
      g_object_notify_by_pspec (g_object_ref (object), name_property);
    }
}

static void
drover_executor_dispatch_properties_changed (GObject *object, guint count, GParamSpec **specs)
{
  DroverExecutor *self = DROVER_EXECUTOR (object);

  G_OBJECT_CLASS (drover_executor_parent_class)->dispatch_properties_changed (object, count, specs);

  if (self->dispose_state == DISPOSE_STARTED)
    {
      self->dispose_state = DISPOSE_FINISHED;
      drover_executor_shutdown (self);
      g_object_unref (self);
    }
}

static void
drover_executor_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  DroverExecutor *self = DROVER_EXECUTOR (object);

  if (id >= PROP_FIRST_COUNTER)
    g_value_set_uint64 (value, drover_executor_get_counter (self, id - PROP_FIRST_COUNTER));
  else
    g_value_set_string (value, id == PROP_ID ? drover_executor_get_id (self) : self->group.name);
}

static void
drover_executor_finalize (GObject *object)
{
  DroverExecutor *self = DROVER_EXECUTOR (object);

  /* After fork (), these are in whatever state the parent's threads left them, so leak them. */
  if (drover_check_fork_generation (self->generation, NULL))
    {
      if (self->timers != NULL)
        self->timers->free (self->timers);
      drover_executor_set_rejection_handler (self, NULL, NULL, NULL);
      g_clear_pointer (&self->keys.queues, g_hash_table_unref);
      g_clear_pointer (&self->interrupted_tasks, g_ptr_array_unref);
      g_clear_object (&self->runner);
      g_clear_object (&self->config.requested);
      g_clear_object (&self->config.effective);
      g_clear_object (&self->factory);
      drover_interceptor_chain_free (self->interceptors);
      if (self->owner != NULL)
        g_object_unref (self->owner->object);
      g_mutex_clear (&self->lock);
      g_mutex_clear (&self->config.lock);
    }

  drover_future_unref (self->terminated);
  drover_histogram_recorder_clear (&self->timing.queue_waits);
  drover_histogram_recorder_clear (&self->timing.run_times);
  g_free (self->owner_entry.id);
  g_free (self->factory_name);
  g_free (self->group.name);
  g_free (self->group.name_pattern);
  g_free (self->group.context_name);

  G_OBJECT_CLASS (drover_executor_parent_class)->finalize (object);
}

static void
drover_executor_class_init (DroverExecutorClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->dispose = drover_executor_dispose;
  object_class->dispatch_properties_changed = drover_executor_dispatch_properties_changed;
  object_class->get_property = drover_executor_get_property;
  object_class->finalize = drover_executor_finalize;

  name_property =
      g_param_spec_string ("name", NULL, "The pool's name", NULL, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
  g_object_class_install_property (object_class, PROP_NAME, name_property);
  g_object_class_install_property (
      object_class, PROP_ID,
      g_param_spec_string ("id", NULL, "The pool's name, with a numeric suffix if another pool has the same name", NULL,
                           G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
  drover_executor_install_counter_properties (object_class, PROP_FIRST_COUNTER);
}

static void
drover_executor_init (DroverExecutor *self)
{
  self->generation = drover_watch_forks ();
  self->terminated = drover_future_new_promise ();
  self->scopes.hooks = &drover_future_scope_hooks;
  self->future_owner.release_slot_and_unlock = drover_executor_release_slot_and_unlock;
  atomic_init (&self->admission.state, ADMISSION_SUSPENDED);
  atomic_init (&self->completion.update_at, G_MAXUINT64);
  atomic_init (&self->completion.active_refs, ACTIVE_REF_RETAINED);
  g_mutex_init (&self->lock);
  g_mutex_init (&self->config.lock);
}

DroverExecutor *
drover_executor_new (GType type, DroverPoolOwner *owner, const DroverExecutorParts *parts)
{
  DroverExecutor *self = g_object_new (type, NULL);

  g_object_ref (owner->object);
  self->owner = owner;
  self->spawner = parts->spawner;
  self->stack_size = parts->stack_size;
  self->interceptors = parts->interceptors;
  self->group = (DroverThreadGroup){ drover_uri_mask (parts->name), g_strdup (parts->name_pattern),
                                     g_strdup (parts->context_name) };
  self->factory_name = g_strdup (parts->factory_name);
  self->factory = g_object_ref (parts->factory);
  self->runner = g_object_ref (parts->runner);
  self->methods = drover_runner_get_guarded_methods (self->runner);
  self->push = self->methods->push;
  drover_executor_set_timing_enabled (self, FALSE);
  drover_runner_set_executor (self->runner, self);
  drover_holds_register_pool (self);

  return self;
}

void
drover_executor_override_limits (DroverExecutor *self, gint64 capacity, gint64 admission_timeout)
{
  self->config.next_capacity = capacity;
  self->config.next_admission_timeout = admission_timeout;
}

static void
publish_capacity (DroverExecutor *self)
{
  DroverExecutorConfig *config = &self->config;
  gint64 capacity = config->next_capacity < 0 ? G_MAXINT64 : config->next_capacity;

  store_relaxed (&self->limits.capacity,
                 config->throttled_capacity > 0 ? MIN (capacity, config->throttled_capacity) : capacity);
}

void
drover_executor_throttle (DroverExecutor *self, gint64 capacity)
{
  g_mutex_lock (&self->config.lock);
  self->config.throttled_capacity = capacity;
  publish_capacity (self);
  g_mutex_unlock (&self->config.lock);
  drover_executor_update_state (self);
}

void
drover_executor_apply_profile (DroverExecutor *self, DroverThreadPoolProfile *requested,
                               DroverThreadPoolProfile *effective)
{
  DroverExecutorConfig *config = &self->config;
  gint64 max_queue_size = drover_thread_pool_profile_get_max_queue_size (effective);

  g_set_object (&config->requested, requested);
  g_set_object (&config->effective, effective);
  config->next_capacity =
      max_queue_size < 0 ? -1 : max_queue_size + drover_thread_pool_profile_get_max_pool_size (effective);
  config->next_admission_timeout = 0;
  if (self->methods->configure != NULL)
    self->methods->configure (self->runner, effective);

  publish_capacity (self);
  store_relaxed (&self->limits.admission_timeout, config->next_admission_timeout);
  store_relaxed (&self->limits.policy, drover_thread_pool_profile_get_rejected_policy (effective));
}

static gboolean
apply_changes (DroverExecutor *self, DroverThreadPoolProfile *changes, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->config.lock);
  g_autoptr (DroverThreadPoolProfile) requested = drover_thread_pool_profile_inherit (changes, self->config.requested);
  const char *factory = drover_thread_pool_profile_get_factory (changes);

  if (factory != NULL && !g_str_equal (factory, self->factory_name))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "factory cannot change from \"%s\" to \"%s\" while the pool is running", self->factory_name,
                   factory);
      return FALSE;
    }

  g_autofree char *constant = drover_thread_pool_profile_find_constant_change (requested, self->config.requested);

  if (constant != NULL)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "%s cannot change while the pool is running", constant);
      return FALSE;
    }

  if (drover_thread_pool_factory_declines (self->factory, requested))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "factory \"%s\" does not support the requested settings",
                   self->factory_name);
      return FALSE;
    }

  g_autoptr (DroverThreadPoolProfile) effective = drover_thread_pool_profile_resolve (requested, self->factory, error);

  if (effective != NULL)
    drover_executor_apply_profile (self, requested, effective);

  return effective != NULL;
}

/**
 * drover_executor_configure:
 * @self: a pool
 * @changes: a profile in which only the settings to change are set
 * @error: %DROVER_ERROR_INVALID, naming the setting, or %DROVER_ERROR_SHUT_DOWN
 *
 * Changes the sizes, keep-alive time, queue bound or rejection policy of a running pool: either all of @changes, or
 * none. Lowering a bound discards no task, and each surplus thread exits after its current task.
 *
 * Returns: whether the settings were applied
 *
 * Since: 0.1
 */
gboolean
drover_executor_configure (DroverExecutor *self, DroverThreadPoolProfile *changes, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), FALSE);
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (changes), FALSE);

  if (!drover_check_fork_generation (self->generation, error) || !drover_executor_add_pending_if_open (self, error))
    return FALSE;

  gboolean configured = apply_changes (self, changes, error);

  if (!configured)
    g_prefix_error (error, "pool \"%s\": ", self->group.name);
  drover_executor_remove_pending (self);

  return configured;
}

/**
 * drover_executor_dup_profile:
 * @self: a pool
 *
 * Returns: (transfer full): a copy of its effective settings
 *
 * Since: 0.1
 */
DroverThreadPoolProfile *
drover_executor_dup_profile (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->config.lock);

  return drover_thread_pool_profile_inherit (self->config.effective, NULL);
}

/**
 * drover_executor_get_name:
 * @self: a pool
 *
 * Returns: (transfer none): its name, with any secrets of a URI masked
 *
 * Since: 0.1
 */
const char *
drover_executor_get_name (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);

  return self->group.name;
}

/**
 * drover_executor_get_id:
 * @self: a pool
 *
 * Distinguishes pools that have the same name, for example as `Split` and `Split-2`. The id never changes, and no other
 * pool of its manager has it until this one has terminated. May be called from any thread.
 *
 * Returns: (transfer none): its id
 *
 * Since: 0.1
 */
const char *
drover_executor_get_id (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);

  if (!drover_check_fork_generation (self->generation, NULL))
    return self->group.name;

  return self->owner->ops->get_pool_id (self->owner->object, self);
}

/**
 * drover_executor_get_factory_name:
 * @self: a pool
 *
 * Returns: (transfer none): the name of the factory that created it
 *
 * Since: 0.1
 */
const char *
drover_executor_get_factory_name (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);

  return self->factory_name;
}

gboolean
drover_executor_owns_current_thread (DroverExecutor *self)
{
  for (DroverTaskScope *scope = drover_task_scope_get_current (); scope != NULL; scope = scope->outer)
    if (scope->registry == &self->scopes)
      return TRUE;

  return FALSE;
}

static DroverExecutor *
get_scope_executor (DroverTaskScope *scope)
{
  return (DroverExecutor *) ((char *) scope->registry - offsetof (DroverExecutor, scopes));
}

gboolean
drover_pool_owner_owns_current_thread (DroverPoolOwner *self)
{
  for (DroverTaskScope *scope = drover_task_scope_get_current (); scope != NULL; scope = scope->outer)
    if (get_scope_executor (scope)->owner == self)
      return TRUE;

  return FALSE;
}
