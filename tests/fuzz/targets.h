/* The fuzzed parsers. Each accepts any text, and aborts unless it succeeds or fails with an error message. */

#pragma once

#include <drover/drover.h>

typedef struct
{
  const char *name;
  void (*parse) (const char *text);
} FuzzTarget;

/* Ends with a zeroed entry. */
extern const FuzzTarget fuzz_targets[];
