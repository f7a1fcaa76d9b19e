/* The libFuzzer entry point. The environment variable DROVER_FUZZ_TARGET selects the parser. */

#include "targets.h"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  const FuzzTarget *target = fuzz_targets;
  g_autofree char *text = g_strndup ((const char *) data, size);

  while (target->name != NULL && g_strcmp0 (target->name, g_getenv ("DROVER_FUZZ_TARGET")) != 0)
    target++;
  if (target->parse == NULL)
    g_error ("DROVER_FUZZ_TARGET=%s is not the name of a fuzz target", g_getenv ("DROVER_FUZZ_TARGET") ?: "");

  target->parse (text);
  return 0;
}
