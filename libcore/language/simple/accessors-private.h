#pragma once

#include "language/expression-private.h"

/* A simple function that reads from the exchange or the environment. An entry with a NULL `name` ends a table. */
typedef struct
{
  const char *name;
  DroverEvaluateFunc evaluate;
  const char *text; /* becomes the node's `value`; usually a header name */
  int immediate;    /* becomes the node's immediates[0] */
} DroverAccessor;

extern const DroverAccessor drover_simple_accessors[];

/* Accessors that take a key, as in header.x, header:x or header[x]. The key is the node's `value`. */
extern const DroverAccessor drover_simple_keyed_accessors[];
