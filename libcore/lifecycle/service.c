#include "lifecycle-private.h"

#include <drover/base/drover-error.h>
#include <drover/drover-enums.h>
#include <internal/atomic.h>

/**
 * DroverService:
 *
 * An object that a context starts and stops: a route, or an application's own listener or queue. A service that can
 * have work in flight also implements #DroverShutdownAware.
 *
 * These functions maintain the status, and skip a call that would not change it. They take effect immediately, and are
 * meant for shutdown strategies; an application shuts a service down gracefully through its #DroverController.
 *
 * Since: 0.1
 */
G_DEFINE_INTERFACE (DroverService, drover_service, G_TYPE_OBJECT)

typedef struct
{
  _Atomic int status;
  gboolean is_suspended; /* main context only: the `suspend` method has been called, and not undone */
  GError *failure;       /* the lock `failures` */
} ServiceState;

G_LOCK_DEFINE_STATIC (failures);
static GQuark state_quark;
static guint status_changed_signal;

static void
drover_service_default_init (DroverServiceInterface *iface)
{
  state_quark = g_quark_from_static_string ("drover-service-state");

  /**
   * DroverService::status-changed:
   * @self: the service
   * @status: its new status
   *
   * Emitted in the context's main context.
   */
  status_changed_signal = g_signal_new ("status-changed", G_TYPE_FROM_INTERFACE (iface), G_SIGNAL_RUN_LAST, 0, NULL,
                                        NULL, NULL, G_TYPE_NONE, 1, DROVER_TYPE_STATUS);
}

static void
state_free (gpointer data)
{
  g_clear_error (&((ServiceState *) data)->failure);
  g_free (data);
}

static ServiceState *
get_state (DroverService *self)
{
  ServiceState *state;

  while ((state = g_object_get_qdata ((GObject *) self, state_quark)) == NULL)
    {
      state = g_new0 (ServiceState, 1);
      if (!g_object_replace_qdata (G_OBJECT (self), state_quark, NULL, state, state_free, NULL))
        g_free (state);
    }

  return state;
}

static void
set_status (DroverService *self, ServiceState *state, DroverStatus status)
{
  DROVER_CALLBACK_SCOPE;

  atomic_store (&state->status, status);
  g_signal_emit (self, status_changed_signal, 0, status);
}

static gboolean
call_method (DroverService *self, gboolean (*method) (DroverService *, GError **), GError **error)
{
  DROVER_CALLBACK_SCOPE;

  return method == NULL || drover_ensure_error (method (self, error), error, drover_service_get_name (self));
}

/**
 * drover_service_get_name:
 * @self: a service
 *
 * Returns: (transfer none): its name, which for a route is its id
 *
 * Since: 0.1
 */
const char *
drover_service_get_name (DroverService *self)
{
  g_return_val_if_fail (DROVER_IS_SERVICE (self), NULL);

  DroverServiceInterface *iface = DROVER_SERVICE_GET_IFACE (self);
  const char *name = iface->get_name != NULL ? iface->get_name (self) : NULL;

  return name != NULL ? name : G_OBJECT_TYPE_NAME (self);
}

/**
 * drover_service_get_status:
 * @self: a service
 *
 * May be called from any thread.
 *
 * Returns: its status
 *
 * Since: 0.1
 */
DroverStatus
drover_service_get_status (DroverService *self)
{
  g_return_val_if_fail (DROVER_IS_SERVICE (self), DROVER_STATUS_STOPPED);

  return atomic_load (&get_state (self)->status);
}

/**
 * drover_service_dup_failure:
 * @self: a service
 *
 * A service is marked as failed if it did not start, or if it was stopped with a cause. The next successful start
 * clears the mark. May be called from any thread.
 *
 * Returns: (transfer full) (nullable): the cause, if it has failed
 *
 * Since: 0.1
 */
GError *
drover_service_dup_failure (DroverService *self)
{
  g_return_val_if_fail (DROVER_IS_SERVICE (self), NULL);

  ServiceState *state = get_state (self);

  G_LOCK (failures);
  GError *failure = state->failure != NULL ? g_error_copy (state->failure) : NULL;
  G_UNLOCK (failures);

  return failure;
}

void
drover_service_set_failure (DroverService *self, const GError *cause)
{
  ServiceState *state = get_state (self);

  G_LOCK (failures);
  g_clear_error (&state->failure);
  state->failure = cause != NULL ? g_error_copy (cause) : NULL;
  G_UNLOCK (failures);
}

/* A drain calls this for every service in each pass, so it makes one interface lookup and no other type check. */
DroverShutdownAware *
drover_service_get_shutdown_aware (DroverService *self)
{
  gboolean is_participant = g_type_interface_peek (G_OBJECT_GET_CLASS (self), DROVER_TYPE_SHUTDOWN_AWARE) != NULL
                            && atomic_load (&get_state (self)->status) != DROVER_STATUS_STOPPED;

  return is_participant ? (DroverShutdownAware *) self : NULL;
}

static void
mark_stopping (DroverService *self, ServiceState *state)
{
  DroverStatus status = atomic_load (&state->status);

  if (status == DROVER_STATUS_STARTED || status == DROVER_STATUS_SUSPENDED)
    set_status (self, state, DROVER_STATUS_STOPPING);
}

void
drover_service_mark_stopping (DroverService *self)
{
  mark_stopping (self, get_state (self));
}

/**
 * drover_service_start:
 * @self: a service
 * @error: the error of the `start` method
 *
 * Starts the service if it is stopped. Call it in the context's main context.
 *
 * Returns: whether it started, or was not stopped
 *
 * Since: 0.1
 */
gboolean
drover_service_start (DroverService *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_SERVICE (self), FALSE);

  if (drover_service_get_status (self) != DROVER_STATUS_STOPPED)
    return TRUE;

  GError *failure = NULL;
  gboolean started = call_method (self, DROVER_SERVICE_GET_IFACE (self)->start, &failure);

  drover_service_set_failure (self, failure);
  get_state (self)->is_suspended = FALSE;
  if (started)
    set_status (self, get_state (self), DROVER_STATUS_STARTED);
  else
    g_propagate_error (error, failure);

  return started;
}

/**
 * drover_service_suspend:
 * @self: a service
 *
 * Makes the service reject new work, without waiting for the work in flight. Call it in the context's main context.
 *
 * Since: 0.1
 */
void
drover_service_suspend (DroverService *self)
{
  g_return_if_fail (DROVER_IS_SERVICE (self));

  DROVER_CALLBACK_SCOPE;
  DroverServiceInterface *iface = DROVER_SERVICE_GET_IFACE (self);
  ServiceState *state = get_state (self);
  DroverStatus status = atomic_load (&state->status);

  if (status == DROVER_STATUS_STOPPED || state->is_suspended)
    return;

  state->is_suspended = TRUE;
  if (iface->suspend != NULL)
    iface->suspend (self);
  if (status == DROVER_STATUS_STARTED)
    set_status (self, state, DROVER_STATUS_SUSPENDED);
}

/**
 * drover_service_resume:
 * @self: a service
 * @error: the error of the `resume` method, or %DROVER_ERROR_SHUT_DOWN if the service is stopping or stopped
 *
 * Resumes the service if it is suspended. Call it in the context's main context.
 *
 * Returns: whether it accepts work now
 *
 * Since: 0.1
 */
gboolean
drover_service_resume (DroverService *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_SERVICE (self), FALSE);

  DroverStatus status = drover_service_get_status (self);

  if (status == DROVER_STATUS_STARTED)
    return TRUE;

  if (status != DROVER_STATUS_SUSPENDED)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "%s is stopped, so it can be started but not resumed",
                   drover_service_get_name (self));
      return FALSE;
    }

  if (!call_method (self, DROVER_SERVICE_GET_IFACE (self)->resume, error))
    return FALSE;

  get_state (self)->is_suspended = FALSE;
  set_status (self, get_state (self), DROVER_STATUS_STARTED);
  return TRUE;
}

/**
 * drover_service_stop:
 * @self: a service
 * @error: the error of the `stop` method; the status becomes %DROVER_STATUS_STOPPED regardless
 *
 * Suspends and stops the service, without waiting for the work in flight. Call it in the context's main context.
 *
 * Returns: whether it stopped without an error
 *
 * Since: 0.1
 */
gboolean
drover_service_stop (DroverService *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_SERVICE (self), FALSE);

  ServiceState *state = get_state (self);

  if (atomic_load (&state->status) == DROVER_STATUS_STOPPED)
    return TRUE;

  mark_stopping (self, state);
  if (!state->is_suspended)
    drover_service_suspend (self);

  gboolean stopped = call_method (self, DROVER_SERVICE_GET_IFACE (self)->stop, error);

  set_status (self, state, DROVER_STATUS_STOPPED);
  return stopped;
}
