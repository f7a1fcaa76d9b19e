/* A component. As a consumer, from: "template:NAME?count=3" emits `count` messages. As a producer,
 * to: "template:NAME" sets the body to a greeting. */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (TemplateEndpoint, template_endpoint, TEMPLATE, ENDPOINT, DroverEndpoint)

struct _TemplateEndpoint
{
  DroverEndpoint parent_instance;

  /* Drover sets these from the `options` table, and frees them. */
  char *name;
  char *greeting;
  gint64 count;

  gboolean is_open;     /* atomic */
  gint64 fetched_count; /* used only by fetch (), which runs on one thread at a time unless the concurrency is raised */
};

G_DEFINE_FINAL_TYPE (TemplateEndpoint, template_endpoint, DROVER_TYPE_ENDPOINT)

/* The first option receives the URI's path. */
static const DroverOption options[] = {
  DROVER_OPTION ("name", TEXT, TemplateEndpoint, name, NULL, "The name in the reply", .required = TRUE),
  DROVER_OPTION ("greeting", TEXT, TemplateEndpoint, greeting, "Hello", "The first word of the reply"),
  DROVER_OPTION ("count", COUNT, TemplateEndpoint, count, "3", "The number of messages that the consumer emits"),
  { NULL },
};

/* The producer. It is called concurrently. To wait without blocking a thread, see drover_exchange_suspend (). */
static DroverProgress
send_exchange (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  TemplateEndpoint *self = TEMPLATE_ENDPOINT (endpoint);
  g_autofree char *reply = g_strdup_printf ("%s, %s", self->greeting, self->name);

  drover_exchange_set_body (exchange, drover_value_new_text (reply, -1));
  return DROVER_PROGRESS_DONE;
}

/* Starts the consumer. Acquire its resources here. */
static gboolean
start (DroverEndpoint *endpoint, GError **error)
{
  return TRUE;
}

/* Called when the route starts or stops accepting messages. */
static void
set_intake (DroverEndpoint *endpoint, DroverIntake intake)
{
  g_atomic_int_set (&TEMPLATE_ENDPOINT (endpoint)->is_open, intake == DROVER_INTAKE_OPEN);
}

/* Returns the next message. It is called while the route is below its in-flight limit. After returning NULL, call
 * drover_endpoint_wake () when another message is available. */
static DroverExchange *
fetch (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  TemplateEndpoint *self = TEMPLATE_ENDPOINT (endpoint);

  if (!g_atomic_int_get (&self->is_open) || self->fetched_count == self->count)
    return NULL;

  DroverExchange *exchange = drover_exchange_new ();

  drover_exchange_set_body (exchange, drover_value_new_integer (++self->fetched_count));
  return exchange;
}

static void
template_endpoint_class_init (TemplateEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  endpoint_class->options = options;
  endpoint_class->send = send_exchange;
  endpoint_class->start = start;
  endpoint_class->set_intake = set_intake;
  endpoint_class->fetch = fetch;
}

static void
template_endpoint_init (TemplateEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "template", "Emits numbered messages, and replies with a greeting",
                      template_endpoint_get_type)
