/* Runs the conformance suite on each built-in factory. To test only one: test-pool-conformance -p /fixed */

#include "../../../tools/conformance/pool/conformance.h"

static const Factory factories[] = {
  { "platform", CAPABILITY_QUEUES | CAPABILITY_ORDERED | CAPABILITY_GROWS | CAPABILITY_TIMES_OUT },
  { "fixed", CAPABILITY_QUEUES | CAPABILITY_ORDERED },
  { "work-stealing", CAPABILITY_QUEUES | CAPABILITY_TIMES_OUT | CAPABILITY_HELPS },
  { "virtual", CAPABILITY_HELPS },
  { "priority", CAPABILITY_QUEUES | CAPABILITY_ORDERED | CAPABILITY_GROWS | CAPABILITY_TIMES_OUT },
  { "adaptive", CAPABILITY_QUEUES | CAPABILITY_ORDERED | CAPABILITY_TIMES_OUT },
  { "template", CAPABILITY_QUEUES | CAPABILITY_ORDERED | CAPABILITY_GROWS | CAPABILITY_TIMES_OUT },
};

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    conformance_add_tests (&factories[i]);

  return g_test_run ();
}
