/* A statically linked program. It loads the route file in its argument, and prints the reply of direct:in. */

#include <drover/drover.h>

DROVER_DECLARE_PLUGIN (component_direct);
DROVER_DECLARE_PLUGIN (format_yaml);
DROVER_DECLARE_PLUGIN (language_jsonpath);
DROVER_DECLARE_PLUGIN (pool_platform);
DROVER_DECLARE_PLUGIN (pool_virtual);
DROVER_DECLARE_PLUGIN (reverse);

static gboolean
register_plugins (GError **error)
{
  return DROVER_REGISTER_PLUGIN (component_direct, error) && DROVER_REGISTER_PLUGIN (format_yaml, error)
         && DROVER_REGISTER_PLUGIN (language_jsonpath, error) && DROVER_REGISTER_PLUGIN (pool_platform, error)
         && DROVER_REGISTER_PLUGIN (pool_virtual, error) && DROVER_REGISTER_PLUGIN (reverse, error);
}

static gboolean
send_request (const char *route_file, DroverExchange *exchange, GError **error)
{
  g_autoptr (DroverContext) context = drover_context_new ();

  if (!drover_context_load_file (context, route_file, error) || !drover_context_start (context, error))
    return FALSE;

  g_autoptr (DroverFuture) future =
      drover_context_send (context, "direct:in", exchange, NULL, DROVER_UNTIL_ROUTED, error);

  return future != NULL && drover_future_wait (future, -1, NULL, error) && drover_context_stop (context, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;

  g_assert_cmpint (argc, ==, 2);
  drover_exchange_take_body (exchange, drover_value_new_text ("{\"text\": \"abc\"}", -1));
  if (!register_plugins (&error) || !send_request (argv[1], exchange, &error))
    {
      g_printerr ("%s\n", error->message);
      return 1;
    }

  g_print ("%s\n", drover_value_get_text (drover_exchange_get_body (exchange)));
  return 0;
}
