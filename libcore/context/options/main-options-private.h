/* The options of the context itself. */

#pragma once

#include "option-target-private.h"

/* A parsed value. The option's type selects the member. */
typedef union
{
  char *text;
  gboolean boolean;
  int choice;
  gint64 number; /* a count, or a duration in microseconds */
  DroverNode *node;
} DroverOptionValue;

typedef struct
{
  DroverOption option;
  gboolean (*set) (DroverOptionTarget *target, const DroverOptionValue *value, GError **error); /* may be NULL */
  gboolean reloadable; /* a reload applies a new value; otherwise that needs a restart */
  gboolean in_dry_run; /* `set` can fail or affects how other options are validated, so a dry run calls it too */
} DroverMainOption;

const DroverOption *drover_main_options_get_table (void);
const DroverMainOption *drover_main_options_find (const char *name);
gboolean drover_main_option_apply (const DroverMainOption *self, DroverOptionTarget *target, const char *name,
                                   DroverNode *value, GError **errors);
