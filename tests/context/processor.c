/* Processors that are registered from code, and the threads on which they run. */

#include "send-support.h"

typedef struct
{
  DroverContext *context;
  GThread *thread;
  gboolean was_virtual;
  DroverExchange *exchange;
} CallRecord;

static gboolean
set_body (DroverExchange *exchange, gpointer text, GError **error)
{
  drover_exchange_set_body (exchange, drover_value_new_text (text, -1));
  return *(char *) text != '\0';
}

static void
register_text (DroverContext *context, const char *name, const char *text)
{
  g_autoptr (DroverProcessor) processor = drover_processor_new (set_body, g_strdup (text), g_free);

  drover_context_register (context, name, G_OBJECT (processor));
}

static void
test_bean (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");
  g_autoptr (GError) error = NULL;

  drover_route_builder_step (route, "bean", "#bean:shop");
  drover_route_builder_step (route, "setHeader", "${body}");
  drover_route_builder_option (route, "name", "first");
  drover_route_builder_step (route, "bean", "shop");
  drover_route_builder_option (route, "method", "price");
  drover_route_builder_step (route, "setBody", "${header.first} ${body}");
  register_text (context, "shop", "default");
  register_text (context, "shop.prize", "");
  g_assert_true (drover_context_add_route (context, route, NULL));
  g_assert_false (drover_context_start (context, &error));
  assert_contains (error->message, "did you mean \"shop.prize\"?");

  register_text (context, "shop.price", "method");
  g_assert_true (drover_context_start (context, NULL));
  assert_reply (context, "", "default method");
}

static gboolean
record_call (DroverExchange *exchange, gpointer data, GError **error)
{
  CallRecord *call = data;

  call->thread = g_thread_self ();
  call->was_virtual = drover_thread_is_virtual ();
  call->exchange = exchange;
  g_assert_cmpstr (drover_exchange_get_route_id (exchange), ==, "affinity");
  g_assert_false (g_cancellable_is_cancelled (drover_exchange_get_cancellable (exchange)));
  drover_exchange_set_body (exchange, drover_value_new_text ("seen", -1));
  return TRUE;
}

static DroverContext *
start_with_placement (DroverPlacement placement, DroverPlacedProcessorFunc func, CallRecord *call)
{
  DroverContext *context = call->context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");
  g_autoptr (DroverProcessor) processor = drover_processor_new_placed (placement, func, call, NULL);

  drover_context_set_option (context, "drover.threadpool.factory", "virtual", NULL);
  drover_route_builder_option (route, "id", "affinity");
  drover_route_builder_step (route, "threads", NULL);
  drover_route_builder_process (route, processor);
  drover_route_builder_step (route, "setBody", "${body}!");
  start_route (context, route);
  return context;
}

static void
test_placements (void)
{
  for (DroverPlacement placement = 0; placement <= DROVER_PLACEMENT_MAIN_CONTEXT; placement++)
    {
      CallRecord call = { NULL };
      g_autoptr (DroverContext) context = start_with_placement (placement, record_call, &call);

      assert_reply (context, "", "seen!");
      g_assert_cmpint (call.was_virtual, ==, placement == DROVER_PLACEMENT_ANYWHERE);
      g_assert_cmpint (call.thread == g_thread_self (), ==, placement == DROVER_PLACEMENT_MAIN_CONTEXT);
      g_clear_object (&context);
      g_assert_cmpstr (drover_value_get_text (drover_exchange_get_body (call.exchange)), ==, "seen");
      drover_exchange_unref (call.exchange);
    }
}

static void
test_placements_outside_a_step (void)
{
  for (DroverPlacement placement = 0; placement <= DROVER_PLACEMENT_MAIN_CONTEXT; placement++)
    {
      CallRecord call = { NULL };
      g_autoptr (DroverContext) context = drover_context_new ();
      g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");
      g_autoptr (DroverProcessor) processor = drover_processor_new_placed (placement, record_call, &call, NULL);

      drover_context_set_option (context, "drover.threadpool.factory", "virtual", NULL);
      drover_context_register (context, "record", G_OBJECT (processor));
      drover_route_builder_option (route, "id", "affinity");
      drover_route_builder_step (route, "threads", NULL);
      drover_route_builder_step (route, "multicast", NULL);
      drover_route_builder_option (route, "onPrepare", "record");
      drover_route_builder_step (route, "setBody", "${body}!");
      start_route (context, route);
      assert_reply (context, "", "seen!");
      g_assert_cmpint (call.was_virtual, ==, placement == DROVER_PLACEMENT_ANYWHERE);
      g_assert_cmpint (call.thread == g_thread_self (), ==, placement == DROVER_PLACEMENT_MAIN_CONTEXT);
      drover_exchange_unref (call.exchange);
    }
}

static gboolean
stop_context (DroverExchange *exchange, gpointer data, GError **error)
{
  drover_exchange_unref (exchange);
  return drover_context_stop (((CallRecord *) data)->context, error);
}

static void
test_stop_from_processor (void)
{
  for (DroverPlacement placement = 0; placement <= DROVER_PLACEMENT_MAIN_CONTEXT; placement++)
    {
      CallRecord call = { NULL };
      g_autoptr (DroverContext) context = start_with_placement (placement, stop_context, &call);

      assert_reply (context, "bye", "bye!");
      g_assert_true (drover_context_stop (context, NULL));
    }
}

static void
test_blocked_main_context (void)
{
  g_autoptr (GMainContext) blocked_context = g_main_context_new ();
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;
  CallRecord call = { NULL };

  g_main_context_push_thread_default (blocked_context);
  g_autoptr (DroverProcessor) processor = drover_processor_new_bound (record_call, &call, NULL);
  g_main_context_pop_thread_default (blocked_context);

  start_route (context, drover_route_builder_process (route, processor));

  g_autoptr (DroverFuture) future = begin_send (context, exchange);

  while (!g_main_context_pending (blocked_context))
    g_thread_yield ();

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL); /* a forced shutdown logs a warning */
  drover_context_force_stop (context);
  g_assert_false (drover_context_stop (context, NULL));
  drover_future_wait (future, 0, NULL, &error);
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);

  while (g_main_context_iteration (blocked_context, FALSE))
    ;
  g_assert_null (call.thread);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/processor/bean-resolves-by-name-and-method", test_bean);
  g_test_add_func ("/processor/runs-with-its-thread-affinity-and-may-retain-the-exchange", test_placements);
  g_test_add_func ("/processor/keeps-its-thread-affinity-when-an-option-names-it", test_placements_outside_a_step);
  g_test_add_func ("/processor/may-stop-its-own-context", test_stop_from_processor);
  g_test_add_func ("/processor/is-not-called-for-an-abandoned-exchange", test_blocked_main_context);
  return g_test_run ();
}
