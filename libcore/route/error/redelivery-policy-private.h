/* How many times a failed step is redelivered, and after what delay. */

#pragma once

#include "config/option-private.h"

/* drover_redelivery_policy_options describes the fields. Delays are in microseconds. */
typedef struct
{
  gint64 max_redeliveries;
  gint64 delay;
  gint64 max_delay;
  gboolean is_disabled;
  gboolean is_asynchronous;
  gboolean uses_backoff;
  gboolean uses_jitter;
  gboolean is_allowed_while_stopping;
  gboolean logs_attempts;
  gboolean logs_exhausted;
  gboolean logs_handled;
  gboolean logs_continued;
  int attempt_level;
  int exhausted_level;
  gint64 attempt_log_interval;
  char *multiplier_text;
  char *jitter_text;
  char *delay_pattern_text;

  /* Parsed from the three `_text` fields. */
  double multiplier;
  double jitter;
  GArray *delay_pattern; /* of gint64, in pairs: an attempt number, and the delay from that attempt on */
} DroverRedeliveryPolicy;

extern const DroverOption drover_redelivery_policy_options[];

gboolean drover_redelivery_policy_read (DroverRedeliveryPolicy *self, DroverNode *inherited, DroverNode *own,
                                        GError **errors);
gint64 drover_redelivery_policy_get_delay (const DroverRedeliveryPolicy *self, guint attempt);
void drover_redelivery_policy_clear (DroverRedeliveryPolicy *self);
