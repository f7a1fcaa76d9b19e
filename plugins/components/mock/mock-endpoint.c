/* The mock component: a test double for an external system. It stores no message, so its memory use does not grow. */

#include <drover/drover.h>
#include <internal/atomic.h>

#define DROVER_TYPE_MOCK_ENDPOINT (drover_mock_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverMockEndpoint, drover_mock_endpoint, DROVER, MOCK_ENDPOINT, DroverEndpoint)

struct _DroverMockEndpoint
{
  DroverEndpoint parent_instance;
  char *name;
  gboolean logs_at_info;
  gint64 report_group;

  _Atomic gsize received_count;
};

G_DEFINE_FINAL_TYPE (DroverMockEndpoint, drover_mock_endpoint, DROVER_TYPE_ENDPOINT)

static const DroverOption options[] = {
  DROVER_OPTION ("name", TEXT, DroverMockEndpoint, name, NULL, "The name of the endpoint", .required = TRUE),
  DROVER_OPTION ("log", BOOLEAN, DroverMockEndpoint, logs_at_info, "false",
                 "Whether each message is logged at INFO instead of DEBUG"),
  DROVER_OPTION ("reportGroup", COUNT, DroverMockEndpoint, report_group, "0",
                 "Logs the message count once for every this many messages; 0 for never"),
  /* These apply only to Camel's assertions, which are written in Java. */
  DROVER_OPTIONS_IGNORED ("assertPeriod browseLimit copyOnExchange expectedCount failFast resultMinimumWaitTime "
                          "resultWaitTime retainFirst retainLast sleepForEmptyTest"),
  { NULL },
};

static DroverProgress
send_message (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  DroverMockEndpoint *self = DROVER_MOCK_ENDPOINT (endpoint);
  DroverLogLevel level = self->logs_at_info ? DROVER_LOG_LEVEL_INFO : DROVER_LOG_LEVEL_DEBUG;

  if (self->report_group == 0 && !drover_log_is_enabled (level))
    return DROVER_PROGRESS_DONE;

  gsize count = add_relaxed (&self->received_count, 1) + 1;
  const char *body = drover_value_get_text (drover_exchange_get_body (exchange));

  drover_log (level, "mock", "%s received message %zu: %.1000s", self->name, count, body != NULL ? body : "");
  if (self->report_group > 0 && count % self->report_group == 0)
    drover_log (DROVER_LOG_LEVEL_INFO, "mock", "%s has received %zu messages", self->name, count);
  return DROVER_PROGRESS_DONE;
}

static void
drover_mock_endpoint_class_init (DroverMockEndpointClass *klass)
{
  DROVER_ENDPOINT_CLASS (klass)->options = options;
  DROVER_ENDPOINT_CLASS (klass)->send = send_message;
}

static void
drover_mock_endpoint_init (DroverMockEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "mock", "Accepts and discards messages, as a test double for an external system",
                      drover_mock_endpoint_get_type)
