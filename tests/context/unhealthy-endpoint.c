/* A component whose health error is the body of the last message sent to it. An empty body clears the error. */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (UnhealthyEndpoint, unhealthy_endpoint, TEST, UNHEALTHY_ENDPOINT, DroverEndpoint)

struct _UnhealthyEndpoint
{
  DroverEndpoint parent_instance;
};

G_DEFINE_FINAL_TYPE (UnhealthyEndpoint, unhealthy_endpoint, DROVER_TYPE_ENDPOINT)

static DroverProgress
send_message (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  gsize length;
  const char *body = (const char *) drover_value_read (drover_exchange_get_body (exchange), &length, NULL);
  g_autoptr (GError) health_error = length > 0 ? g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, body) : NULL;

  drover_endpoint_set_health_error (endpoint, health_error);
  return DROVER_PROGRESS_DONE;
}

static void
unhealthy_endpoint_class_init (UnhealthyEndpointClass *klass)
{
  DROVER_ENDPOINT_CLASS (klass)->send = send_message;
}

static void
unhealthy_endpoint_init (UnhealthyEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "unhealthy", "Reports each body as its health error", unhealthy_endpoint_get_type)
