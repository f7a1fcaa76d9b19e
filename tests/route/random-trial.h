/* Runs a randomized test for a range of seeds. DROVER_TEST_SEED sets the first seed, DROVER_TEST_SEEDS the count. */

#pragma once

#include <glib.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static inline guint
pick_index (GRand *random, guint count)
{
  return g_rand_int_range (random, 0, (gint32) count);
}

#define PICK(random, ...)                                                                                              \
  ((const char *[]) { __VA_ARGS__ }[pick_index (random, G_N_ELEMENTS (((const char *[]) { __VA_ARGS__ })))])

/* Returns whether a trial should print its routes. */
static inline gboolean
is_seed_verbose (void)
{
  return g_test_verbose () && g_getenv ("DROVER_TEST_SEED") != NULL;
}

static char failure_line[32];

static inline void
print_seed_on_signal (int signal_number)
{
  G_GNUC_UNUSED gssize bytes_written = write (STDERR_FILENO, failure_line, strlen (failure_line));
  signal (signal_number, SIG_DFL);
  raise (signal_number);
}

static inline guint32
get_env_number (const char *variable, guint32 default_value)
{
  return g_getenv (variable) != NULL ? g_ascii_strtoull (g_getenv (variable), NULL, 10) : default_value;
}

static inline void
run_seeds (void (*run_trial) (guint32 seed), guint32 default_count)
{
  guint32 first_seed = get_env_number ("DROVER_TEST_SEED", 1);
  guint32 count = get_env_number ("DROVER_TEST_SEEDS", default_count);

  signal (SIGABRT, print_seed_on_signal);
  signal (SIGALRM, print_seed_on_signal);
  for (guint32 seed = first_seed; seed < first_seed + count; seed++)
    {
      g_snprintf (failure_line, sizeof failure_line, "failed at seed %u\n", seed);
      alarm (100);
      run_trial (seed);
    }
  alarm (0);
}
