/* Starts and stops the management plugins that the options enable. */

#include "context-private.h"
#include "lifecycle/lifecycle-private.h"

#include <drover/base/drover-error.h>
#include <drover/context/drover-management.h>

/* Loads the enabled plugins, without starting them. */
gboolean
drover_context_check_management (DroverContext *self, GError **error)
{
  for (guint i = 0; i < self->options.management_slots->len; i++)
    {
      DroverManagementSlot *slot = self->options.management_slots->pdata[i];

      if (drover_management_slot_is_enabled (slot)
          && !drover_option_target_load_management (&self->options, slot, error))
        return FALSE;
    }

  return TRUE;
}

static void
stop_plugin (DroverManagementSlot *slot)
{
  DROVER_CALLBACK_SCOPE;

  if (slot->is_started && DROVER_MANAGEMENT_GET_IFACE (slot->plugin)->stop != NULL)
    DROVER_MANAGEMENT_GET_IFACE (slot->plugin)->stop (DROVER_MANAGEMENT (slot->plugin));
  slot->is_started = FALSE;
}

static gboolean
start_plugin (DroverContext *self, DroverManagementSlot *slot, GError **error)
{
  DROVER_CALLBACK_SCOPE;
  DroverManagement *plugin = DROVER_MANAGEMENT (slot->plugin);
  DroverManagementInterface *iface = DROVER_MANAGEMENT_GET_IFACE (plugin);

  slot->is_started =
      iface->start == NULL || drover_ensure_error (iface->start (plugin, self, error), error, slot->name);
  if (!slot->is_started)
    g_prefix_error (error, "%s did not start: ", slot->name);
  return slot->is_started;
}

/* Starts the enabled plugins, and stops the disabled ones. */
gboolean
drover_context_update_management (DroverContext *self, GError **error)
{
  self->is_management_started = TRUE;
  for (guint i = 0; i < self->options.management_slots->len; i++)
    {
      DroverManagementSlot *slot = self->options.management_slots->pdata[i];

      if (!drover_management_slot_is_enabled (slot))
        stop_plugin (slot);
      else if (!slot->is_started
               && (!drover_option_target_load_management (&self->options, slot, error)
                   || !start_plugin (self, slot, error)))
        return FALSE;
    }

  return TRUE;
}

void
drover_context_stop_management (DroverContext *self)
{
  for (guint i = self->options.management_slots->len; i-- > 0;)
    stop_plugin (self->options.management_slots->pdata[i]);
  self->is_management_started = FALSE;
}

/* The data of the "pool-created" handler. Any thread may emit that signal, even while the context is disposed. */
typedef struct
{
  GThread *thread; /* that created the context; pools from other threads are ignored */
  GWeakRef context;
} PoolListener;

static void
free_pool_listener (gpointer data, GClosure *closure)
{
  g_autofree PoolListener *listener = data;

  g_weak_ref_clear (&listener->context);
  g_thread_unref (listener->thread);
}

static void
on_pool_created (DroverExecutorManager *manager, DroverExecutor *pool, PoolListener *listener)
{
  g_autoptr (DroverContext) self = listener->thread == g_thread_self () ? g_weak_ref_get (&listener->context) : NULL;
  g_autoptr (GError) error = NULL;

  if (self == NULL || self->is_management_started || drover_context_update_management (self, &error))
    return;

  drover_log_internal (DROVER_LOG_LEVEL_WARN, "%s", error->message);
  drover_context_stop_management (self);
}

/* An application that uses only pools may never start its context, so its first pool starts the management plugins.
 * Returns the id of a signal handler on the manager. */
gulong
drover_context_start_management_on_first_pool (DroverContext *self)
{
  PoolListener *listener = g_new (PoolListener, 1);

  listener->thread = g_thread_ref (g_thread_self ());
  g_weak_ref_init (&listener->context, self);
  return g_signal_connect_data (self->manager, "pool-created", G_CALLBACK (on_pool_created), listener,
                                free_pool_listener, G_CONNECT_DEFAULT);
}

/**
 * drover_context_offer_management:
 * @self: a context that has not started
 * @name: a management plugin, such as `dbus`
 *
 * Enables the plugin by default. Unlike with drover_context_set_option(), a file or an environment variable can still
 * set `drover.management.NAME.enabled` to false. Call it on the thread that created the context.
 *
 * Since: 0.1
 */
void
drover_context_offer_management (DroverContext *self, const char *name)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));
  g_return_if_fail (name != NULL);

  drover_option_target_ensure_management_slot (&self->options, name)->is_requested = TRUE;
}
