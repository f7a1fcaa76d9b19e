/* A context for tests of routes and shutdowns, with a captured log and its own temporary directory. */

#pragma once

#include "test-support.h"

#include <stdatomic.h>

/*
 * Routes may use {{directory}}, and these processors:
 *   record               appends the body to `recorded`
 *   await_latch          blocks until fixture_open_latch () is called or the exchange is abandoned
 *   ignore_cancellation  blocks until fixture_open_latch () is called, even if the exchange is abandoned
 *   fail                 fails the exchange
 */
typedef struct
{
  DroverContext *context;
  char *directory;
  DroverFuture *latch;
  GMutex lock;
  GPtrArray *recorded;         /* lock */
  _Atomic guint entered_count; /* the calls that have begun to wait for `latch` */
  _Atomic guint exited_count;  /* those that have finished waiting */
  GPtrArray *abandoned;        /* DroverAbandonedWork */
} RouteFixture;

/* Calls g_test_init (), and installs a log writer that captures lines as "LEVEL logger - message". */
void fixture_test_init (int *argc, char ***argv);

/* The options are KEY=VALUE, and end with NULL. */
RouteFixture *fixture_new (const char *option, ...);
void fixture_free (RouteFixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (RouteFixture, fixture_free)

void fixture_add_processor (RouteFixture *fixture, const char *name, DroverProcessorFunc func, gpointer data);
void fixture_load (RouteFixture *fixture, const char *routes);
void fixture_start (RouteFixture *fixture, const char *routes);
void fixture_stop (RouteFixture *fixture);                         /* asserts that the shutdown succeeds */
void fixture_stop_abandoning (RouteFixture *fixture, guint count); /* asserts that it abandons @count work items */
void fixture_open_latch (RouteFixture *fixture);
void fixture_perform (RouteFixture *fixture, const char *name, DroverAction action);
DroverStatus fixture_get_status (RouteFixture *fixture, const char *name);
DroverTally fixture_get_statistics (RouteFixture *fixture, const char *name);

DroverFuture *fixture_send_async (RouteFixture *fixture, const char *uri, const char *body,
                                  DroverUntil completion_mode);
void fixture_post (RouteFixture *fixture, const char *uri, const char *body); /* does not wait */
void fixture_send (RouteFixture *fixture, const char *uri, const char *body); /* asserts that routing succeeds */
char *fixture_send_failing (RouteFixture *fixture, const char *uri, const char *body); /* returns the error message */

guint fixture_get_record_count (RouteFixture *fixture);
void fixture_assert_recorded (RouteFixture *fixture, const char *expected_bodies); /* separated by spaces */
char *fixture_build_path (RouteFixture *fixture, const char *name);
void fixture_write_file (RouteFixture *fixture, const char *name, const char *content);
char *fixture_read_file (RouteFixture *fixture, const char *name); /* NULL if it does not exist */
gboolean fixture_has_file (RouteFixture *fixture, const char *name);

static inline guint
count_pools (RouteFixture *fixture)
{
  g_autoptr (GPtrArray) pools =
      drover_executor_manager_list_pools (drover_context_get_executor_manager (fixture->context));

  return pools->len;
}

/* Counts the log lines since the last fixture_new () that contain @substring. */
guint count_log_lines (const char *substring);

/* Iterates the main context until @condition is true. Aborts after 60 s. */
#define wait_until(condition)                                                                                          \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    gint64 wait_deadline = g_get_monotonic_time () + 60 * G_TIME_SPAN_SECOND;                                          \
    while (!(condition))                                                                                               \
      if (g_get_monotonic_time () > wait_deadline)                                                                     \
        g_error ("%s: timed out waiting for: %s", G_STRLOC, #condition);                                               \
      else if (!g_main_context_iteration (NULL, FALSE))                                                                \
        g_usleep (200);                                                                                                \
  }                                                                                                                    \
  G_STMT_END

#define wait_for_entered(fixture, count) wait_until (atomic_load (&(fixture)->entered_count) >= (count))

/* Begins the context's shutdown, and returns once the context is no longer ready. */
void fixture_begin_shutdown (RouteFixture *fixture);
