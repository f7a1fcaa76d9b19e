/* The registry of a context's services and their startup order. controller-actions.c starts and stops them. */

#include "controller-state-private.h"

#include "executor/manager/executor-manager-private.h"

#include <drover/base/drover-error.h>
#include <drover/lifecycle/drover-default-shutdown-strategy.h>

/* As in Camel: a service with a lower explicit order starts before those that have none, and a higher one after. */
constexpr int DEFAULT_STARTUP_ORDER = 1000;

/**
 * DroverController:
 *
 * Starts, suspends, resumes, stops and removes a context's routes and services by name. It may be called from any
 * thread; the actions themselves run in the context's main context.
 *
 * Since: 0.1
 */
G_DEFINE_FINAL_TYPE (DroverController, drover_controller, G_TYPE_OBJECT)

typedef struct
{
  DroverService *service;
  int explicit_order;     /* or -1 */
  gint64 effective_order; /* `explicit_order`, or DEFAULT_STARTUP_ORDER */
  guint64 sequence;       /* the order of registration, which breaks ties */
  gboolean auto_startup;
} Registration;

static guint stopping_signal;
static guint removed_signal;

static void
registration_free (gpointer data)
{
  g_object_unref (((Registration *) data)->service);
  g_free (data);
}

static void
drover_controller_finalize (GObject *object)
{
  DroverController *self = DROVER_CONTROLLER (object);

  g_hash_table_unref (self->registrations);
  g_hash_table_unref (self->explicit_orders);
  g_hash_table_unref (self->replaced_services);
  g_hash_table_unref (self->pending_shutdowns);
  g_clear_error (&self->last_outcome);
  g_object_unref (self->strategy);
  g_object_unref (self->manager);
  g_main_context_unref (self->main_context);
  g_cond_clear (&self->request_completed);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_controller_parent_class)->finalize (object);
}

static void
drover_controller_class_init (DroverControllerClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_controller_finalize;

  /**
   * DroverController::stopping:
   * @self: the controller
   * @shutdown: the shutdown or suspension, of one service or of the context
   *
   * Emitted in the context's main context, before @shutdown is passed to the strategy.
   */
  stopping_signal = g_signal_new ("stopping", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                  G_TYPE_NONE, 1, DROVER_TYPE_SHUTDOWN);

  /**
   * DroverController::removed:
   * @self: the controller
   * @service: the service, which has stopped
   *
   * Emitted after @service has been removed from the controller.
   */
  removed_signal = g_signal_new ("removed", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                 G_TYPE_NONE, 1, DROVER_TYPE_SERVICE);
}

static void
drover_controller_init (DroverController *self)
{
  g_mutex_init (&self->lock);
  g_cond_init (&self->request_completed);
  self->main_context = g_main_context_ref_thread_default ();
  self->strategy = drover_default_shutdown_strategy_new ();
  self->registrations = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, registration_free);
  self->explicit_orders = g_hash_table_new (NULL, NULL);
  self->replaced_services = g_hash_table_new_full (NULL, NULL, g_object_unref, NULL);
  self->pending_shutdowns = g_hash_table_new (NULL, NULL);
}

DroverController *
drover_controller_new (DroverExecutorManager *manager)
{
  DroverController *self = g_object_new (DROVER_TYPE_CONTROLLER, NULL);

  self->manager = g_object_ref (manager);
  return self;
}

void
drover_controller_set_strategy (DroverController *self, DroverShutdownStrategy *strategy)
{
  g_mutex_lock (&self->lock);
  g_autoptr (DroverShutdownStrategy) replaced = self->strategy;
  self->strategy = g_object_ref (strategy);
  g_mutex_unlock (&self->lock);
}

DroverShutdownStrategy *
drover_controller_dup_strategy (DroverController *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_object_ref (self->strategy);
}

void
drover_controller_emit_stopping (DroverController *self, DroverShutdown *shutdown)
{
  DROVER_CALLBACK_SCOPE;

  g_signal_emit (self, stopping_signal, 0, shutdown);
}

/* Adds a service without starting it. */
gboolean
drover_controller_register (DroverController *self, DroverService *service, int startup_order, gboolean auto_startup,
                            GError **error)
{
  const char *name = drover_service_get_name (service);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Registration *conflicting = g_hash_table_lookup (self->explicit_orders, GINT_TO_POINTER (startup_order));

  if (g_hash_table_contains (self->registrations, name))
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "there is already a route or service named \"%s\"", name);
  else if (conflicting != NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "\"%s\" and \"%s\" both have the startupOrder %d",
                 drover_service_get_name (conflicting->service), name, startup_order);
  else
    {
      Registration *registration = g_new (Registration, 1);

      *registration = (Registration){ g_object_ref (service), startup_order, startup_order, self->registration_count++,
                                      auto_startup };
      if (startup_order == -1)
        registration->effective_order = DEFAULT_STARTUP_ORDER;
      else
        g_hash_table_insert (self->explicit_orders, GINT_TO_POINTER (startup_order), registration);
      g_hash_table_insert (self->registrations, g_strdup (name), registration);
      return TRUE;
    }

  return FALSE;
}

/**
 * drover_controller_add:
 * @self: a controller
 * @service: a service whose name is unique in the context
 * @startup_order: its position in the startup sequence, or -1 for the default of 1000. Services with the default start
 *   in the order in which they were added.
 * @auto_startup: whether it starts with the context
 * @error: a duplicate name or order, or the error of starting @service
 *
 * Adds a service. If the context is running and @auto_startup is set, starts it at once. Call it on the thread that
 * created the context.
 *
 * Returns: whether it was added
 *
 * Since: 0.1
 */
gboolean
drover_controller_add (DroverController *self, DroverService *service, int startup_order, gboolean auto_startup,
                       GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTROLLER (self), FALSE);
  g_return_val_if_fail (DROVER_IS_SERVICE (service), FALSE);
  g_return_val_if_fail (startup_order >= -1, FALSE);

  if (drover_controller_is_stopping (self))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "cannot add service \"%s\": the context is stopping",
                   drover_service_get_name (service));
      return FALSE;
    }

  if (!drover_controller_register (self, service, startup_order, auto_startup, error))
    return FALSE;

  if (!auto_startup || !atomic_load (&self->is_running) || drover_service_start (service, error))
    return TRUE;

  drover_controller_unregister (self, service);
  return FALSE;
}

/* Returns a controller with the same registrations and no signal handlers, on which a reload can validate changes. */
DroverController *
drover_controller_copy (DroverController *self)
{
  DroverController *copy = drover_controller_new (self->manager);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GHashTableIter iterator;
  gpointer name, value;

  copy->registration_count = self->registration_count;
  for (g_hash_table_iter_init (&iterator, self->registrations); g_hash_table_iter_next (&iterator, &name, &value);)
    {
      Registration *registration = g_memdup2 (value, sizeof (Registration));

      g_object_ref (registration->service);
      g_hash_table_insert (copy->registrations, g_strdup (name), registration);
      if (registration->explicit_order != -1)
        g_hash_table_insert (copy->explicit_orders, GINT_TO_POINTER (registration->explicit_order), registration);
    }

  return copy;
}

/* Swaps registrations with @copy atomically. A service that @copy lacks moves to `replaced_services`, and a replacement
 * with the same name inherits its `sequence`. */
void
drover_controller_swap_services (DroverController *self, DroverController *copy)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GHashTable *registrations = self->registrations, *explicit_orders = self->explicit_orders;
  GHashTableIter iterator;
  gpointer name, value;

  for (g_hash_table_iter_init (&iterator, registrations); g_hash_table_iter_next (&iterator, &name, &value);)
    {
      Registration *old = value;
      Registration *replacement = g_hash_table_lookup (copy->registrations, name);

      if (replacement != NULL)
        replacement->sequence = old->sequence;
      if (replacement == NULL || replacement->service != old->service)
        g_hash_table_add (self->replaced_services, g_object_ref (old->service));
    }

  self->registrations = copy->registrations;
  self->explicit_orders = copy->explicit_orders;
  self->registration_count = copy->registration_count;
  copy->registrations = registrations;
  copy->explicit_orders = explicit_orders;
}

void
drover_controller_unregister (DroverController *self, DroverService *service)
{
  DROVER_CALLBACK_SCOPE;
  g_autoptr (DroverService) service_ref = g_object_ref (service);
  const char *name = drover_service_get_name (service);

  g_mutex_lock (&self->lock);

  Registration *registration = g_hash_table_lookup (self->registrations, name);
  gboolean was_registered = registration != NULL && registration->service == service;

  if (was_registered)
    {
      g_hash_table_remove (self->explicit_orders, GINT_TO_POINTER (registration->explicit_order));
      g_hash_table_remove (self->registrations, name);
    }
  was_registered |= g_hash_table_remove (self->replaced_services, service);
  g_mutex_unlock (&self->lock);

  if (was_registered)
    g_signal_emit (self, removed_signal, 0, service);
}

/**
 * drover_controller_lookup:
 * @self: a controller
 * @name: a route's id or a service's name
 * @error: %DROVER_ERROR_NOT_FOUND, with a suggestion of the most similar name
 *
 * Looks up a route or service. May be called from any thread.
 *
 * Returns: (transfer full): the service, or %NULL if there is none named @name
 *
 * Since: 0.1
 */
DroverService *
drover_controller_lookup (DroverController *self, const char *name, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTROLLER (self), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Registration *registration = g_hash_table_lookup (self->registrations, name);

  if (registration != NULL && registration->effective_order != DROVER_ORDER_HIDDEN)
    return g_object_ref (registration->service);

  if (error != NULL)
    {
      g_autofree const char **names = g_new0 (const char *, g_hash_table_size (self->registrations) + 1);
      GHashTableIter iterator;
      gpointer key, value;

      g_hash_table_iter_init (&iterator, self->registrations);
      for (guint count = 0; g_hash_table_iter_next (&iterator, &key, &value);)
        if (((Registration *) value)->effective_order != DROVER_ORDER_HIDDEN)
          names[count++] = key;

      g_autofree char *message = drover_describe_unknown ("route or service", name, names);

      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, message);
    }

  return NULL;
}

static int
compare_registrations (gconstpointer left_pointer, gconstpointer right_pointer)
{
  const Registration *left = left_pointer;
  const Registration *right = right_pointer;

  if (left->effective_order != right->effective_order)
    return left->effective_order < right->effective_order ? -1 : 1;

  return left->sequence < right->sequence ? -1 : 1;
}

GPtrArray *
drover_controller_select (DroverController *self, DroverSelection selection)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autoptr (GList) registrations = g_list_sort (g_hash_table_get_values (self->registrations), compare_registrations);
  GPtrArray *services = g_ptr_array_new_with_free_func (g_object_unref);

  for (GList *link = registrations; link != NULL; link = link->next)
    {
      Registration *registration = link->data;

      if (selection == DROVER_SELECT_AUTO_STARTUP
              ? registration->auto_startup
                    && drover_controller_allows_auto_startup (self, G_OBJECT_TYPE (registration->service))
              : selection == DROVER_SELECT_ALL || registration->effective_order != DROVER_ORDER_HIDDEN)
        g_ptr_array_add (services, g_object_ref (registration->service));
    }

  g_autoptr (GList) replaced = selection == DROVER_SELECT_ALL ? g_hash_table_get_keys (self->replaced_services) : NULL;

  for (GList *link = replaced; link != NULL; link = link->next)
    g_ptr_array_add (services, g_object_ref (link->data));

  return services;
}

/* Returns all services, the hidden one last. */
GPtrArray *
drover_controller_list_in_shutdown_order (DroverController *self, gboolean is_reversed)
{
  GPtrArray *services = drover_controller_select (self, DROVER_SELECT_ALL);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  for (guint i = 0; is_reversed && i < services->len / 2; i++)
    {
      gpointer service = services->pdata[i];

      services->pdata[i] = services->pdata[services->len - 1 - i];
      services->pdata[services->len - 1 - i] = service;
    }

  if (!is_reversed && g_hash_table_contains (self->explicit_orders, GINT_TO_POINTER (DROVER_ORDER_HIDDEN)))
    g_ptr_array_add (services, g_ptr_array_steal_index (services, 0));
  return services;
}

void
drover_controller_set_manual_startup_type (DroverController *self, GType type)
{
  atomic_store (&self->manual_startup_type, type);
}

gboolean
drover_controller_allows_auto_startup (DroverController *self, GType type)
{
  return type != atomic_load (&self->manual_startup_type);
}

/**
 * drover_controller_list:
 * @self: a controller
 *
 * May be called from any thread.
 *
 * Returns: (transfer container) (element-type DroverService): the routes and services, in startup order
 *
 * Since: 0.1
 */
GPtrArray *
drover_controller_list (DroverController *self)
{
  g_return_val_if_fail (DROVER_IS_CONTROLLER (self), NULL);

  return drover_controller_select (self, DROVER_SELECT_VISIBLE);
}

/**
 * drover_controller_is_stopping:
 * @self: a controller
 *
 * May be called from any thread.
 *
 * Returns: whether the context is shutting down
 *
 * Since: 0.1
 */
gboolean
drover_controller_is_stopping (DroverController *self)
{
  g_return_val_if_fail (DROVER_IS_CONTROLLER (self), FALSE);

  return atomic_load (&self->is_stopping);
}

/* Returns whether the context has started, and its shutdown has not begun. Any thread may call it. */
gboolean
drover_controller_is_running (DroverController *self)
{
  return atomic_load (&self->is_running);
}

/* Returns whether a shutdown of the context has finished, with no start since. Call it in the main context. */
gboolean
drover_controller_has_stopped (DroverController *self)
{
  return self->has_stopped;
}

gboolean
drover_controller_has_begun_shutdown (DroverController *self)
{
  return atomic_load (&self->has_begun_shutdown);
}

void
drover_controller_allow_exit (DroverController *self)
{
  atomic_fetch_add (&self->exit_allowed_count, 1);
}

void
drover_controller_disallow_exit (DroverController *self)
{
  atomic_fetch_sub (&self->exit_allowed_count, 1);
}

gboolean
drover_controller_check_process (DroverController *self, GError **error)
{
  return drover_executor_manager_check_process (self->manager, error);
}

GMainContext *
drover_controller_get_main_context (DroverController *self)
{
  return self->main_context;
}

/* If a service fails to start, those already started are shut down gracefully, since they may have accepted work. */
gboolean
drover_controller_start_all (DroverController *self, GError **error)
{
  g_autoptr (GPtrArray) services = drover_controller_select (self, DROVER_SELECT_AUTO_STARTUP);

  if (self->has_stopped)
    drover_executor_manager_reopen (self->manager);
  self->has_stopped = FALSE;
  atomic_store (&self->has_begun_shutdown, FALSE);
  g_clear_error (&self->last_outcome);
  atomic_store (&self->is_running, TRUE);

  for (guint i = 0; i < services->len; i++)
    if (!drover_service_start (services->pdata[i], error))
      {
        g_prefix_error (error, "%s did not start: ", drover_service_get_name (services->pdata[i]));
        drover_controller_request (self, NULL, DROVER_ACTION_STOP, -1, NULL, NULL, NULL);
        return FALSE;
      }

  return TRUE;
}
