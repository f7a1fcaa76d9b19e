/* Parses the `cpu-affinity` of a profile. */

#include "cpu-list-private.h"

static gboolean
parse_cpu (char *text, guint64 minimum, guint64 *cpu)
{
  return g_ascii_string_to_unsigned (g_strstrip (text), 10, minimum, MAX_CPUS - 1, cpu, NULL);
}

gboolean
drover_cpu_set_parse (DroverCpuSet *self, const char *text)
{
  g_auto (GStrv) ranges = g_strsplit (text, ",", -1);

  *self = (DroverCpuSet){ 0 };
  for (char **range = ranges; *range != NULL; range++)
    {
      g_auto (GStrv) bounds = g_strsplit (*range, "-", 2);
      guint64 first, last;

      if (bounds[0] == NULL || !parse_cpu (bounds[0], 0, &first)
          || !parse_cpu (bounds[bounds[1] != NULL], first, &last))
        return FALSE;

      for (guint64 cpu = first; cpu <= last; cpu++)
        CPU_SET_S (cpu, sizeof self->sets, self->sets);
    }

  return ranges[0] != NULL;
}
