/* Routes that are built from code with DroverRouteBuilder. */

#include "send-support.h"

#define add_step(name, value) drover_route_builder_step (route, name, value)
#define set_option(name, value) drover_route_builder_option (route, name, value)
#define open_step(name, value) drover_route_builder_open (route, name, value)
#define close_step() drover_route_builder_close (route)

static void
assert_nodes_equal (DroverNode *left, DroverNode *right)
{
  g_assert_cmpint (drover_node_get_kind (left), ==, drover_node_get_kind (right));
  g_assert_cmpstr (drover_node_get_text (left), ==, drover_node_get_text (right));
  g_assert_cmpuint (drover_node_get_length (left), ==, drover_node_get_length (right));
  for (guint i = 0; i < drover_node_get_length (left); i++)
    {
      if (drover_node_get_kind (left) == DROVER_NODE_KIND_MAP)
        assert_nodes_equal (drover_node_get_key (left, i), drover_node_get_key (right, i));
      assert_nodes_equal (drover_node_get_value (left, i), drover_node_get_value (right, i));
    }
}

static void
test_same_model (void)
{
  static const char yaml[] = "- route:\n"
                             "    from:\n"
                             "      uri: direct:in\n"
                             "      steps:\n"
                             "        - choice:\n"
                             "            when:\n"
                             "              - {simple: '${body} == 1', steps: [setBody: {simple: one}]}\n"
                             "              - {simple: '${body} == 2', steps: []}\n"
                             "            otherwise: {steps: [setBody: {constant: '{{many}}'}]}\n"
                             "            id: count\n"
                             "        - to: {uri: 'log:x', parameters: {level: DEBUG}}\n"
                             "    id: built\n";
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");

  set_option ("id", "built");
  open_step ("choice", NULL);
  open_step ("when", "${body} == 1");
  add_step ("setBody", "one");
  close_step ();
  open_step ("when", "${body} == 2");
  close_step ();
  open_step ("otherwise", NULL);
  add_step ("setBody", NULL);
  set_option ("constant", "{{many}}");
  close_step ();
  close_step ();
  set_option ("id", "count");
  add_step ("to", "log:x");
  set_option ("parameters/level", "DEBUG");

  g_autoptr (GObject) format = drover_plugin_loader_create (
      drover_context_get_plugin_loader (context), DROVER_PLUGIN_KIND_FORMAT, "yaml", DROVER_TYPE_FORMAT, NULL);
  g_autoptr (GBytes) content = g_bytes_new_static (yaml, strlen (yaml));
  g_autoptr (DroverNode) location = drover_node_new_place ("yaml");
  g_autoptr (DroverNode) documents = drover_format_read (DROVER_FORMAT (format), content, location, NULL);

  assert_nodes_equal (drover_route_builder_get_model (route), drover_node_get_value (documents, 0));

  drover_context_set_option (context, "many", "several", NULL);
  start_route (context, route);
  assert_reply (context, "1", "one");
  assert_reply (context, "2", "2");
  assert_reply (context, "3", "several");
}

static void
test_blocks (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");

  open_step ("filter", "${body} == 'never'");
  close_step ();
  add_step ("setBody", "${body}+");
  add_step ("filter", "${body} == 'a+'");
  add_step ("setBody", "${body}+");
  start_route (context, route);
  assert_reply (context, "a", "a++");
  assert_reply (context, "b", "b+");
}

static void
test_try (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");

  open_step ("split", "${body}");
  set_option ("aggregationStrategy", "#class:org.apache.camel.processor.aggregate.UseLatestAggregationStrategy");
  open_step ("doTry", NULL);
  add_step ("throwException", NULL);
  set_option ("exceptionType", "java.io.IOException");
  set_option ("message", "no ${body}");
  open_step ("doCatch", NULL);
  set_option ("exception[]", "java.io.IOException");
  add_step ("setBody", "${exception.message}");
  close_step ();
  open_step ("doFinally", NULL);
  add_step ("setBody", "${body}.");
  start_route (context, route);
  assert_reply (context, "a,b", "no b.");
}

static void
test_options_in_expressions (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");

  drover_context_set_option (context, "who", "you", NULL);
  add_step ("setBody", "${properties:who}");
  start_route (context, route);
  assert_reply (context, "", "you");
}

static void
test_lists (void)
{
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");

  set_option ("names[]", "a");
  set_option ("names[]", "b");

  DroverNode *map = drover_node_get_value (drover_node_get_value (drover_route_builder_get_model (route), 0), 0);

  g_assert_cmpstr (drover_node_get_text (drover_node_get_key (map, 1)), ==, "names");
  g_assert_cmpstr (drover_node_get_text (drover_node_get_value (drover_node_get_value (map, 1), 1)), ==, "b");
}

static void
test_errors (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");
  g_autoptr (GError) error = NULL;

  add_step ("setBdy", "x");
  add_step ("threads", NULL);
  g_assert_false (drover_context_add_route (context, route, &error));
  assert_contains (error->message, "route from direct:in:2:1: ");
  assert_contains (error->message, "did you mean \"setBody\"?");
  g_clear_error (&error);
  g_object_unref (route);

  route = drover_route_builder_new ("direct:in?password=secret");
  close_step ();
  add_step ("threads", "4");
  g_assert_false (drover_context_add_route (context, route, &error));
  assert_contains (error->message, ":2:1: drover_route_builder_close() was called with no open step");
  assert_contains (error->message, ":3:1: the step \"threads\" takes no value");
  g_assert_null (strstr (error->message, "secret"));
}

/* Every sequence of calls gives either a route or an error with a location. */
static void
test_any_order (void)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  static const char *const extra_names[] = {
    "when", "otherwise", "doCatch", "steps", "steps[]", "from/uri", "[]", "/"
  };
  DroverTopic topic;

  for (guint i = 0; drover_catalog_get_topic (i, &topic); i++)
    g_ptr_array_add (names, (gpointer) topic.name);
  for (gsize i = 0; i < 4 * G_N_ELEMENTS (extra_names); i++)
    g_ptr_array_add (names, (gpointer) extra_names[i % G_N_ELEMENTS (extra_names)]);

  for (guint iteration = 0; iteration < get_test_size (500, 50000); iteration++)
    {
      g_autoptr (DroverContext) context = drover_context_new ();
      g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:in");
      g_autoptr (GError) error = NULL;

      for (int calls = g_test_rand_int_range (1, 8); calls > 0; calls--)
        {
          const char *name = names->pdata[g_test_rand_int_range (0, names->len)];
          const char *value = g_test_rand_bit () ? "${body}" : NULL;
          int call = g_test_rand_int_range (0, 8);

          if (call == 0)
            close_step ();
          else if (call == 1)
            set_option (name, "1");
          else if (call < 5)
            open_step (name, value);
          else
            add_step (name, value);
        }

      if (!drover_context_add_route (context, route, &error))
        assert_contains (error->message, "route from direct:in:");
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/builder/builds-the-same-model-as-yaml", test_same_model);
  g_test_add_func ("/builder/a-block-is-closed-or-takes-what-follows", test_blocks);
  g_test_add_func ("/builder/splits-tries-and-catches", test_try);
  g_test_add_func ("/builder/expressions-read-the-settings", test_options_in_expressions);
  g_test_add_func ("/builder/an-option-can-be-a-list", test_lists);
  g_test_add_func ("/builder/errors-name-the-call", test_errors);
  g_test_add_func ("/builder/any-order-of-calls-is-a-route-or-an-error", test_any_order);
  return g_test_run ();
}
