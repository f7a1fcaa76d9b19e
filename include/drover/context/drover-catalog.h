#pragma once

#include <drover/config/drover-option.h>

G_BEGIN_DECLS

/**
 * DroverTopic:
 * @name: the name of the step or option group
 * @summary: a one-line description
 * @options: (skip): its option table, or %NULL
 * @is_step: whether it is a step, rather than a group of shared options
 * @has_expression: whether it also takes an expression
 * @has_steps: whether it also takes nested steps
 *
 * A catalog entry: a built-in step or option group.
 *
 * Since: 0.1
 */
typedef struct
{
  const char *name;
  const char *summary;
  const DroverOption *options;
  gboolean is_step;
  gboolean has_expression;
  gboolean has_steps;
} DroverTopic;

DROVER_AVAILABLE_IN_0_1
gboolean drover_catalog_get_topic (guint index, DroverTopic *topic);

G_END_DECLS
