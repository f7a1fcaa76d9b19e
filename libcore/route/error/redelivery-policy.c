/* Parses a redeliveryPolicy, and computes the delay before each redelivery as Camel's RedeliveryPolicy does. */

#include "redelivery-policy-private.h"

#include "config/text-private.h"

#define LOG_LEVELS "TRACE DEBUG INFO WARN ERROR OFF"
#define OPTION(names, TYPE, ...) DROVER_OPTION (names, TYPE, DroverRedeliveryPolicy, __VA_ARGS__)

const DroverOption drover_redelivery_policy_options[] = {
  OPTION ("maximumRedeliveries", INTEGER, max_redeliveries, "0",
          "The maximum number of redeliveries of a failed step; -1 for no limit"),
  OPTION ("redeliveryDelay", DURATION, delay, "1s", "The delay before each redelivery"),
  OPTION ("useExponentialBackOff", BOOLEAN, uses_backoff, "false", "Whether the delay grows with each redelivery"),
  OPTION ("backOffMultiplier", TEXT, multiplier_text, "2.0", "The factor by which the delay grows"),
  OPTION ("maximumRedeliveryDelay", DURATION, max_delay, "60s", "The maximum delay"),
  OPTION ("useCollisionAvoidance", BOOLEAN, uses_jitter, "false", "Whether random jitter is added to each delay"),
  OPTION ("collisionAvoidanceFactor", TEXT, jitter_text, "0.15", "The maximum jitter, as a fraction of the delay"),
  OPTION ("delayPattern", TEXT, delay_pattern_text, NULL,
          "Pairs of a redelivery number and the delay from then on, as in 1:100;5:2000"),
  OPTION ("asyncDelayedRedelivery", BOOLEAN, is_asynchronous, "false",
          "Whether the consumer fetches its next message during a delay"),
  OPTION ("allowRedeliveryWhileStopping", BOOLEAN, is_allowed_while_stopping, "true",
          "Whether redelivery continues during a shutdown"),
  OPTION ("disableRedelivery", BOOLEAN, is_disabled, "false", "Whether redelivery is turned off"),
  OPTION ("logRetryAttempted", BOOLEAN, logs_attempts, "true", "Whether each failed attempt is logged"),
  OPTION ("retryAttemptedLogLevel", CHOICE, attempt_level, "DEBUG", "The log level of a failed attempt", LOG_LEVELS),
  OPTION ("retryAttemptedLogInterval", COUNT, attempt_log_interval, "1", "Logs only every Nth failed attempt"),
  OPTION ("logExhausted", BOOLEAN, logs_exhausted, "true",
          "Whether an unhandled error is logged when redelivery is exhausted"),
  OPTION ("logHandled", BOOLEAN, logs_handled, "false", "Whether a handled error is logged"),
  OPTION ("logContinued", BOOLEAN, logs_continued, "false",
          "Whether an error after which the route continues is logged"),
  OPTION ("retriesExhaustedLogLevel", CHOICE, exhausted_level, "ERROR", "The log level when redelivery is exhausted",
          LOG_LEVELS),
  DROVER_OPTIONS_IGNORED ("id logStackTrace logRetryStackTrace logNewException logExhaustedMessageHistory "
                          "logExhaustedMessageBody"),
  { NULL },
};

static gboolean
parse_factor (const char *option_name, const char *text, double *factor, DroverNode *location, GError **errors)
{
  char *end;

  *factor = g_ascii_strtod (text, &end);
  return (end != text && *end == '\0' && *factor >= 0 && *factor <= G_MAXINT)
         || drover_node_fail (location, errors, "%s: \"%s\" is not a number from 0 to %d, such as 1.5", option_name,
                              text, G_MAXINT);
}

static gboolean
parse_delay_pattern (DroverRedeliveryPolicy *self, DroverNode *location, GError **errors)
{
  g_auto (GStrv) groups = g_strsplit (self->delay_pattern_text, ";", -1);

  self->delay_pattern = g_array_new (FALSE, FALSE, sizeof (gint64));
  for (char **group = groups; *group != NULL && **group != '\0'; group++)
    {
      g_auto (GStrv) fields = g_strsplit (*group, ":", 2);
      gint64 pair[2];

      if (fields[1] == NULL || !drover_parse_integer (g_strstrip (fields[0]), 0, G_MAXINT, &pair[0], NULL)
          || !drover_parse_duration (g_strstrip (fields[1]), &pair[1], NULL))
        return drover_node_fail (location, errors,
                                 "delayPattern: \"%s\" is not of the form attempt:delay, such as 1:100", *group);
      g_array_append_vals (self->delay_pattern, pair, 2);
    }

  return TRUE;
}

/* Reads the options in @inherited, which the caller has validated, and overrides them with @own. Either may be NULL. */
gboolean
drover_redelivery_policy_read (DroverRedeliveryPolicy *self, DroverNode *inherited, DroverNode *own, GError **errors)
{
  const DroverOptionGroup groups[] = { { drover_redelivery_policy_options, self }, { NULL } };
  DroverNode *layers[] = { inherited, own };
  DroverNode *location = own != NULL ? own : inherited;
  gboolean valid = TRUE;

  drover_options_init (groups);
  if (own != NULL && own->kind != DROVER_NODE_KIND_MAP && own->kind != DROVER_NODE_KIND_EMPTY)
    return drover_node_fail (own, errors, "redeliveryPolicy must be a map of options");

  for (gsize i = 0; i < G_N_ELEMENTS (layers); i++)
    for (guint j = 0; layers[i] != NULL && j < drover_node_get_length (layers[i]); j++)
      {
        DroverNode *key = drover_node_get_key (layers[i], j);

        valid &= drover_options_set (groups, "redeliveryPolicy", key->text, key, drover_node_get_value (layers[i], j),
                                     errors);
      }

  if (self->is_disabled)
    self->max_redeliveries = 0;
  return valid && parse_factor ("backOffMultiplier", self->multiplier_text, &self->multiplier, location, errors)
         && parse_factor ("collisionAvoidanceFactor", self->jitter_text, &self->jitter, location, errors)
         && (self->delay_pattern_text == NULL || parse_delay_pattern (self, location, errors));
}

/* Returns the delay, in microseconds, before redelivery number @attempt. The first is number 1. */
gint64
drover_redelivery_policy_get_delay (const DroverRedeliveryPolicy *self, guint attempt)
{
  double max_delay = self->max_delay > 0 ? (double) self->max_delay : (double) G_MAXINT * G_USEC_PER_SEC;
  double delay = self->delay_pattern == NULL ? (double) self->delay : 0;

  for (guint i = 0; self->delay_pattern != NULL && i < self->delay_pattern->len; i += 2)
    if (g_array_index (self->delay_pattern, gint64, i) <= attempt)
      delay = (double) g_array_index (self->delay_pattern, gint64, i + 1);
  if (self->delay_pattern != NULL)
    return (gint64) delay;

  for (guint i = 1; self->uses_backoff && self->multiplier > 1 && i < attempt && delay > 0 && delay < max_delay; i++)
    delay *= self->multiplier;
  if (self->uses_jitter)
    delay += delay * g_random_double_range (-self->jitter, self->jitter);
  return (gint64) CLAMP (delay, 0, max_delay);
}

void
drover_redelivery_policy_clear (DroverRedeliveryPolicy *self)
{
  drover_options_clear (drover_redelivery_policy_options, self);
  g_clear_pointer (&self->delay_pattern, g_array_unref);
}
