/*
 * Tells ThreadSanitizer about the synchronization that the API promises, for a program that is built with
 * -fsanitize=thread and uses an uninstrumented library. The symbols are weak, so without its runtime each call is one
 * branch. In an instrumented build these do nothing, because they would hide the library's own races.
 */

#pragma once

#include <glib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's interface */
extern void __tsan_acquire (void *address) __attribute__ ((weak, visibility ("default")));
extern void __tsan_release (void *address) __attribute__ ((weak, visibility ("default")));
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

/* Returns whether the process has ThreadSanitizer's runtime, and the calling code is not instrumented. */
static inline gboolean
tsan_needs_annotations (void)
{
#ifdef __SANITIZE_THREAD__
  return FALSE;
#else
  return G_UNLIKELY (__tsan_acquire != NULL);
#endif
}

/* Call it before the operation that publishes. What the thread has done happens before a later tsan_acquire () of
 * @address, which is only an identity and is not accessed. */
static inline void
tsan_release (gconstpointer address)
{
  if (tsan_needs_annotations ())
    __tsan_release ((void *) address);
}

/* Call it after the operation that observes. */
static inline void
tsan_acquire (gconstpointer address)
{
  if (tsan_needs_annotations ())
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the analyzer forgets that the weak symbol was tested */
    __tsan_acquire ((void *) address);
}
