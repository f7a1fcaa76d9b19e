/* The D-Bus methods of the context and of its routes. A slow operation is started in the main context and replies from
 * there, so the client's thread keeps serving calls, and may have exited before the reply. */

#include "node.h"

typedef struct
{
  DroverContext *context;
  GDBusMethodInvocation *invocation;
  char *route_id; /* the route id; NULL for a method of the context */
} Operation;

/* Replies with @error if it is set, else with @value. Takes ownership of @error and @invocation. */
static void
send_reply (GDBusMethodInvocation *invocation, GVariant *value, GError *error)
{
  if (error == NULL)
    {
      g_dbus_method_invocation_return_value (invocation, value);
      return;
    }

  g_autofree char *message = error->message;

  error->message = g_utf8_make_valid (message, -1);
  g_dbus_method_invocation_take_error (invocation, error);
}

static void
on_route_action_done (GObject *controller, GAsyncResult *result, gpointer invocation)
{
  GError *error = NULL;

  drover_controller_perform_finish (DROVER_CONTROLLER (controller), result, &error);
  send_reply (invocation, NULL, error);
}

static void
on_reloaded (GObject *context, GAsyncResult *result, gpointer invocation)
{
  g_autofree char *summary = NULL;
  GError *error = NULL;
  gboolean reloaded = drover_context_reload_finish (DROVER_CONTEXT (context), result, &summary, &error);

  send_reply (invocation, reloaded ? g_variant_new ("(@s)", new_string_variant (summary)) : NULL, error);
}

static void
start_route_action (Operation *operation, const char *method)
{
  GVariant *arguments = g_dbus_method_invocation_get_parameters (operation->invocation);
  gint64 timeout_ms = -1;
  DroverAction action = g_str_equal (method, "Start")     ? DROVER_ACTION_START
                        : g_str_equal (method, "Resume")  ? DROVER_ACTION_RESUME
                        : g_str_equal (method, "Suspend") ? DROVER_ACTION_SUSPEND
                                                          : DROVER_ACTION_STOP;

  if (g_variant_n_children (arguments) > 0)
    g_variant_get (arguments, "(x)", &timeout_ms);
  drover_controller_perform_async (drover_context_get_controller (operation->context), operation->route_id, action,
                                   timeout_ms < 0 ? -1 : MIN (timeout_ms, G_MAXINT64 / 1000) * 1000, NULL, NULL,
                                   on_route_action_done, operation->invocation);
}

static void
operation_free (Operation *operation)
{
  g_free (operation->route_id);
  g_free (operation);
}

/* Runs in the main context. Frees @data, an Operation. */
static void
execute_operation (gpointer data)
{
  Operation *operation = data;
  const char *method = g_dbus_method_invocation_get_method_name (operation->invocation);

  if (operation->route_id != NULL)
    start_route_action (operation, method);
  else if (g_str_equal (method, "Reload"))
    drover_context_reload_async (operation->context, NULL, on_reloaded, operation->invocation);
  else
    {
      if (g_str_equal (method, "RestoreMessages"))
        drover_context_restore_messages (operation->context);
      else if (g_str_equal (method, "ForceStop"))
        drover_context_force_stop (operation->context);
      else
        drover_context_stop_async (operation->context, NULL, NULL, NULL);
      send_reply (operation->invocation, NULL, NULL);
    }

  operation_free (operation);
}

static GVariant *
list_in_flight (DroverContext *context, GVariant *arguments)
{
  GVariantBuilder exchanges = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a(ssssxx)"));
  guint limit;

  g_variant_get (arguments, "(u)", &limit);

  g_autoptr (GPtrArray) list = drover_context_list_in_flight (context, limit);

  for (guint i = 0; i < list->len; i++)
    {
      DroverInFlight *exchange = list->pdata[i];

      g_variant_builder_add (&exchanges, "(@s@s@s@sxx)", new_string_variant (exchange->exchange_id),
                             new_string_variant (exchange->from_route_id), new_string_variant (exchange->route_id),
                             new_string_variant (exchange->node_id), exchange->elapsed / 1000,
                             exchange->duration / 1000);
    }

  return g_variant_new ("(a(ssssxx))", &exchanges);
}

static GVariant *
describe_task (DroverExecutor *pool, DroverTaskInfo *task)
{
  g_autofree char *function_name = drover_task_info_dup_function_name (task);
  const char *name = drover_task_info_get_name (task);
  const char *wait_reason = drover_task_info_get_wait_reason (task);

  return g_variant_new_parsed ("{'Pool': <%@s>, 'Name': <%@s>, 'Function': <%@s>, 'Age': <%x>, 'WaitsFor': <%@s>}",
                               new_string_variant (drover_executor_get_id (pool)),
                               new_string_variant (name != NULL ? name : ""), new_string_variant (function_name),
                               drover_task_info_get_age (task) / 1000,
                               new_string_variant (wait_reason != NULL ? wait_reason : ""));
}

static GVariant *
list_tasks (DroverContext *context)
{
  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (drover_context_get_executor_manager (context));
  GVariantBuilder descriptions = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("aa{sv}"));

  for (guint i = 0; i < pools->len; i++)
    {
      g_autoptr (GPtrArray) tasks = drover_executor_list_tasks (pools->pdata[i]);

      for (guint j = 0; j < tasks->len; j++)
        g_variant_builder_add_value (&descriptions, describe_task (pools->pdata[i], tasks->pdata[j]));
    }

  return g_variant_new ("(aa{sv})", &descriptions);
}

/* Takes ownership of @invocation. GDBus has validated @method and @arguments against the node's interface. */
void
node_call (Node *self, const char *method, GVariant *arguments, GDBusMethodInvocation *invocation)
{
  GError *error = NULL;

  if (g_str_equal (method, "ListInFlight"))
    send_reply (invocation, list_in_flight (self->session->context, arguments), NULL);
  else if (g_str_equal (method, "ListTasks"))
    send_reply (invocation, list_tasks (self->session->context), NULL);
  else if (g_str_equal (method, "Configure"))
    {
      g_autoptr (GVariant) changes = g_variant_get_child_value (arguments, 0);

      node_configure (self, changes, &error);
      send_reply (invocation, NULL, error);
    }
  else
    {
      Operation *operation = g_new (Operation, 1);

      *operation =
          (Operation){ self->session->context, invocation,
                       self->subject != NULL ? g_strdup (drover_service_get_name (DROVER_SERVICE (self->subject)))
                                             : NULL };
      if (!main_context_call_start (self->session, MAIN_CONTEXT_WRITE_TIMEOUT, execute_operation, operation, &error))
        {
          operation_free (operation);
          send_reply (invocation, NULL, error);
        }
    }
}
