/* Helpers that the conformance suite and most of the project's tests share. */

#pragma once

#include <drover/drover.h>
#include <sys/resource.h>

/* Returns @full under `./dev test --full`, and otherwise @small. */
static inline guint
get_test_size (guint small, guint full)
{
  return g_getenv ("DROVER_TEST_FULL") != NULL ? full : small;
}

static inline guint
count_directory_entries (const char *path)
{
  g_autoptr (GDir) directory = g_dir_open (path, 0, NULL);
  guint count = 0;

  g_assert_nonnull (directory);
  while (g_dir_read_name (directory) != NULL)
    count++;

  return count;
}

static inline guint
count_threads (void)
{
  return count_directory_entries ("/proc/self/task");
}

/* Lowers RLIMIT_NOFILE so that no descriptor can be opened. Returns the previous limit, to restore with setrlimit
 * (). */
static inline struct rlimit
exhaust_descriptors (void)
{
  struct rlimit limit;

  g_assert_no_errno (getrlimit (RLIMIT_NOFILE, &limit));
  g_assert_no_errno (setrlimit (RLIMIT_NOFILE, &(struct rlimit) { 3, limit.rlim_max }));
  return limit;
}

#define assert_contains(text, substring)                                                                               \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    const char *actual_text = (text);                                                                                  \
    if (actual_text == NULL || strstr (actual_text, (substring)) == NULL)                                              \
      g_error ("%s: \"%s\" does not contain \"%s\"", G_STRLOC, actual_text != NULL ? actual_text : "(null)",           \
               (substring));                                                                                           \
  }                                                                                                                    \
  G_STMT_END
