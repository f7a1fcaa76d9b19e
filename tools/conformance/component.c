/* The conformance test cases for a component. Sending has side effects, so those that need an endpoint run only with
 * --uri. */

#include "suite.h"

#include <drover/drover-unstable.h>

constexpr int SEND_COUNT = 100;
constexpr gsize RESTART_COUNT = 5;

static const char *scheme;
static const char *test_uri;

static const DroverEndpointClass *
get_endpoint_class (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  DroverPlugin *plugin = drover_plugin_loader_load (loader, DROVER_PLUGIN_KIND_COMPONENT, scheme, NULL);
  GType type =
      plugin != NULL ? drover_component_get_endpoint_type (drover_plugin_get_provided_type (plugin)) : G_TYPE_INVALID;
  static const DroverEndpointClass empty_class;

  return g_type_is_a (type, DROVER_TYPE_ENDPOINT) ? g_type_class_ref (type) : &empty_class;
}

static void
test_methods (void)
{
  g_assert_true (get_endpoint_class ()->send != NULL || get_endpoint_class ()->start != NULL);
}

static void
test_options (void)
{
  g_autoptr (GHashTable) option_names = g_hash_table_new (g_str_hash, g_str_equal);
  GTypeQuery type;

  g_type_query (G_TYPE_FROM_CLASS (get_endpoint_class ()), &type);
  g_assert_nonnull (get_endpoint_class ()->options);
  for (const DroverOption *option = get_endpoint_class ()->options; option->names != NULL; option++)
    if (option->type == DROVER_OPTION_TYPE_IGNORED)
      continue;
    else if (option->summary == NULL)
      g_error ("component %s: option %s has no summary", scheme, option->names);
    else if (option->offset < sizeof (DroverEndpoint) || option->offset >= type.instance_size)
      g_error ("component %s: offset %zu of option %s is outside the endpoint's own fields (%zu to %u)", scheme,
               (gsize) option->offset, option->names, sizeof (DroverEndpoint), type.instance_size);
    else if (option->type == DROVER_OPTION_TYPE_CHOICE && option->choices == NULL)
      g_error ("component %s: option %s has type DROVER_OPTION_TYPE_CHOICE but no choices", scheme, option->names);
    else if (!g_hash_table_add (option_names, (gpointer) option->names))
      g_error ("component %s: option %s is declared twice", scheme, option->names);
}

static void
add_consumer (DroverContext *context)
{
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new (test_uri);

  drover_route_builder_option (route, "id", "under-test");
  drover_route_builder_step (route, "setBody", "seen");
  assert_succeeds (drover_context_add_route (context, route, &error));
}

static void
test_sends (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);

  if (get_endpoint_class ()->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY)
    add_consumer (context);
  assert_succeeds (drover_context_start (context, &error));
  for (int i = 0; i < SEND_COUNT; i++)
    {
      g_autoptr (DroverExchange) exchange = drover_exchange_new ();
      DroverFuture *future;

      drover_exchange_set_body (exchange, drover_value_new_integer (i));
      assert_succeeds (future = drover_context_send (context, test_uri, exchange, NULL, DROVER_UNTIL_ROUTED, &error));
      g_ptr_array_add (futures, future);
    }

  assert_succeeds (drover_context_stop (context, &error));
  assert_succeeds (drover_future_wait_all ((DroverFuture **) futures->pdata, futures->len, 0, NULL, &error));
}

static void
test_restarts (void)
{
  static const DroverAction actions[] = { DROVER_ACTION_SUSPEND, DROVER_ACTION_RESUME, DROVER_ACTION_STOP,
                                          DROVER_ACTION_START };
  g_autoptr (DroverContext) context = drover_context_new ();
  DroverController *controller = drover_context_get_controller (context);

  add_consumer (context);
  assert_succeeds (drover_context_start (context, &error));
  for (gsize i = 0; i < RESTART_COUNT * G_N_ELEMENTS (actions); i++)
    assert_succeeds (drover_controller_perform (controller, "under-test", actions[i % G_N_ELEMENTS (actions)], -1, NULL,
                                                NULL, &error));
  assert_succeeds (drover_context_stop (context, &error));
}

void
component_add_tests (const char *name, const char *uri)
{
  scheme = name;
  test_uri = uri;
  add_test_case (name, "declarations/has-a-producer-or-a-consumer", test_methods);
  add_test_case (name, "declarations/each-option-has-a-summary-and-a-field", test_options);
  if (*uri != '\0' && get_endpoint_class ()->send != NULL)
    add_test_case (name, "endpoint/every-send-completes-before-shutdown-does", test_sends);
  if (*uri != '\0' && get_endpoint_class ()->start != NULL)
    add_test_case (name, "endpoint/a-route-suspends-stops-and-restarts-cleanly", test_restarts);
}
