/* The compiled steps of a route. */

#pragma once

#include "message/routing-hooks-private.h"

/* Written while the route is compiled, and constant afterwards. */
typedef struct
{
  DroverStep *first;
  GPtrArray *steps;          /* owns every step, nested ones included, in the order of their creation */
  GPtrArray *stateful_steps; /* those that retain messages after routing, and so implement `flush` */
  gboolean is_non_blocking;  /* no step waits, repeats or calls the application's code */
  guint nesting_depth;       /* the blocks that enclose the step being compiled */
  guint unguarded_depth;     /* those of them whose failures bypass the route's error handler */
  guint64 digest;            /* of the definitions of the steps compiled so far; 0 if there is none */
} DroverPipeline;
