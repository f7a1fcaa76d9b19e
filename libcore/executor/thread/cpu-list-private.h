/* Sets of CPUs, written as for taskset --cpu-list. */

#pragma once

#include <glib.h>
#include <sched.h>

constexpr int MAX_CPUS = 8192;

typedef struct
{
  cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
} DroverCpuSet;

/* Parses a list such as "0-3,8". Returns FALSE if @text is not one. */
gboolean drover_cpu_set_parse (DroverCpuSet *self, const char *text);
