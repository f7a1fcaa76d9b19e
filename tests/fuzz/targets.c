/* The fuzz targets: each passes its input to one parser through the public API. */

#include "targets.h"

static void
assert_success_or_error (gboolean succeeded, GError **error)
{
  g_assert_true (succeeded ? *error == NULL : *error != NULL && *(*error)->message != '\0');
  g_clear_error (error);
}

/* The context is never started, so no input opens a socket or modifies a file. */
static void
load_configuration (const char *name, const char *text, const char *routes)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  GError *error = NULL;

  assert_success_or_error (drover_context_load_text (context, name, text, &error), &error);
  if (routes != NULL)
    assert_success_or_error (drover_context_load_text (context, "routes.yaml", routes, &error), &error);
  assert_success_or_error (drover_context_check (context, &error), &error);
  g_variant_unref (g_variant_take_ref (drover_context_describe_routes (context)));
  drover_log_set_level (DROVER_LOG_LEVEL_OFF);
}

static void
parse_options (const char *text)
{
  load_configuration ("application.properties", text,
                      "- from: {uri: 'direct:a', steps: [{log: '{{a:none}} {{b:{{c:none}}}}'}]}");
}

static void
parse_yaml (const char *text)
{
  load_configuration ("input.yaml", text, NULL);
}

static void
parse_xml (const char *text)
{
  load_configuration ("input.xml", text, NULL);
}

static void
add_route (const char *source, const char *step, const char *value)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new (source);
  GError *error = NULL;

  drover_route_builder_step (route, step, value);
  assert_success_or_error (drover_context_add_route (context, route, &error), &error);
}

static void
parse_uri (const char *text)
{
  add_route (text, "to", text);
  add_route ("direct:a", "toD", text);
}

static void
parse_duration (const char *text)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  GError *error = NULL;

  assert_success_or_error (drover_context_set_option (context, "drover.shutdown.await-termination", text, &error),
                           &error);
  assert_success_or_error (drover_context_set_option (context, "camel.threadpool.keep-alive-time", text, &error),
                           &error);
}

static void
compile_and_evaluate (DroverExpression *(*compile) (const char *, GError **), const char *text)
{
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (DroverValue) result = NULL;
  GError *error = NULL;
  g_autoptr (DroverExpression) expression = compile (text, &error);

  assert_success_or_error (expression != NULL, &error);
  drover_exchange_set_body (exchange, drover_value_new_text (" Grüße,\xff 12 ", -1));
  drover_exchange_set_header (exchange, "n", drover_value_new_integer (G_MININT64));
  drover_exchange_set_header (exchange, "CamelFileName", drover_value_new_text ("a/b.c.d", -1));
  if (expression != NULL)
    assert_success_or_error (drover_expression_evaluate (expression, exchange, &result, &error), &error);
}

static void
parse_simple (const char *text)
{
  compile_and_evaluate (drover_expression_new_simple, text);
  compile_and_evaluate (drover_expression_new_condition, text);
}

static void
parse_jsonpath (const char *text)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverRouteBuilder) route = drover_route_builder_new ("direct:a");
  GError *error = NULL;

  drover_route_builder_option (drover_route_builder_step (route, "setBody", NULL), "jsonpath", text);
  assert_success_or_error (drover_context_add_route (context, route, &error), &error);
}

/* A tilde in @text stands for a nul. Content that decodes must also encode, to something that decodes again. */
static void
parse_stored_message (const char *text)
{
  g_autoptr (GBytes) content = g_bytes_new_take (g_strdelimit (g_strdup (text), "~", '\0'), strlen (text));
  g_autoptr (DroverStoredMessage) message = drover_stored_message_new_encoded (DROVER_STORED_KIND_QUEUED, content);
  GError *error = NULL;
  g_autoptr (DroverExchange) exchange = drover_stored_message_to_exchange (message, &error);

  assert_success_or_error (exchange != NULL, &error);
  if (exchange == NULL)
    return;

  g_autoptr (GBytes) encoded = drover_stored_message_encode (message);
  g_autoptr (DroverStoredMessage) copy = drover_stored_message_new_encoded (DROVER_STORED_KIND_QUEUED, encoded);

  g_assert_null (drover_stored_message_get_omissions (message));

  g_autoptr (DroverExchange) decoded = drover_stored_message_to_exchange (copy, &error);

  g_assert_no_error (error);
}

const FuzzTarget fuzz_targets[] = {
  { "duration", parse_duration },
  { "jsonpath", parse_jsonpath },
  { "options", parse_options },
  { "simple", parse_simple },
  { "stored-message", parse_stored_message },
  { "uri", parse_uri },
  { "xml", parse_xml },
  { "yaml", parse_yaml },
  { NULL },
};
