/* Context switching between stacks, with Boost.Context or else ucontext, annotated for the sanitizers and valgrind. */

#pragma once

#include <glib.h>

#ifndef HAVE_BOOST_CONTEXT
#include <ucontext.h>
#endif

typedef struct _Context Context;

struct _Context
{
#ifdef HAVE_BOOST_CONTEXT
  gpointer registers;
#else
  ucontext_t registers;
#endif
  gboolean has_started;
  Context *resumer; /* the context that last switched to this one */
  void (*entry) (Context *self);

  const void *stack_bottom;
  gsize stack_size;
  gpointer thread_sanitizer_fiber;
  guint valgrind_stack;
};

/* Represents the calling kernel thread's own stack. It needs no context_clear(). */
void context_init_from_thread (Context *self);

/* The first switch to @self calls @entry, which must end with context_leave(). */
void context_init (Context *self, char *stack_bottom, gsize stack_size, void (*entry) (Context *self));

/* Call from another context, after @self has called context_leave() or if it will never be resumed. */
void context_clear (Context *self);

/* Suspends @self and resumes @next. */
void context_switch (Context *self, Context *next);
/* Resumes @next, and never returns to @self. */
G_NORETURN void context_leave (Context *self, Context *next);
