/* The log step. */

#include "route/compiler/step-support-private.h"
#include "route/runtime/route-private.h"
#include "step-registry-private.h"

#include <drover/base/drover-log.h>

typedef struct
{
  DroverStep step;
  DroverNode *message;
  int level;
  char *logger;
} Log;

static const DroverOption options[] = {
  DROVER_OPTION ("message", NODE, Log, message, NULL, "The message, in the simple language", .required = TRUE),
  DROVER_OPTION ("loggingLevel", CHOICE, Log, level, "INFO", "The log level", "TRACE DEBUG INFO WARN ERROR OFF"),
  DROVER_OPTION ("logName", TEXT, Log, logger, NULL, "The logger's name; by default the route's id"),
  DROVER_OPTIONS_IGNORED ("marker"),
  DROVER_OPTIONS_ONLY ("logLanguage", "simple"),
  { NULL },
};

static gboolean
compile (DroverStep *step, GError **errors)
{
  Log *self = (Log *) step;

  if (self->message->text == NULL)
    return drover_node_fail (self->message, errors,
                             "log: message must be a string; quote it if it begins with \"{\" or contains \": \"");

  step->expression =
      drover_language_compile (&(DroverLanguageOptions){ .simple = self->message }, step->location, FALSE, errors);
  return step->expression != NULL;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Log *self = (Log *) step;
  g_autoptr (DroverValue) message = NULL;
  gsize length;

  if (!drover_log_is_enabled (self->level) || !drover_step_evaluate (step, exchange, &message))
    return DROVER_PROGRESS_DONE;

  const char *text = drover_value_read_text (message, &length, drover_exchange_get_error_location (exchange));

  if (text != NULL)
    drover_log_text (self->level, self->logger != NULL ? self->logger : step->route->id, text, length);
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_log_step = {
  "log", "Writes a line to the log", options, sizeof (Log), .compile = compile, .run = run,
};
