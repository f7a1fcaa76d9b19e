/* A pool of reusable stacks for virtual threads. Pages are committed on first use, and each stack has a guard below
 * it. */

#pragma once

#include <glib.h>

constexpr guint STACKS_PER_SLAB = 64;
constexpr gsize STACK_GUARD_SIZE = 64 * 1024;

typedef struct _StackPool StackPool;

typedef struct
{
  char *bottom; /* the lowest usable address */
  struct _Slab *slab;
} Stack;

/* One thread's private cache of free stacks. Zero it first, and end with stack_pool_flush(). */
typedef struct
{
  guint length;
  gboolean is_fresh; /* it was last filled from a new slab, whose pages are not committed yet */
  Stack stacks[2 * STACKS_PER_SLAB];
} StackCache;

StackPool *stack_pool_new (gsize stack_size);
void stack_pool_free (StackPool *self);
gsize stack_pool_get_stack_size (const StackPool *self);

/* Fails rather than leave the rest of the process without address space or mappings. */
gboolean stack_pool_acquire (StackPool *self, StackCache *cache, Stack *stack, GError **error);
void stack_pool_release (StackPool *self, StackCache *cache, Stack stack);
void stack_pool_flush (StackPool *self, StackCache *cache);

/* Returns whether any free stack may have committed pages. */
gboolean stack_pool_can_trim (StackPool *self);
/* Releases the memory of the stacks that have been unused since the previous call. Only one thread may call it. */
void stack_pool_trim (StackPool *self);
/* Unmaps all slabs. Every stack must have been released and flushed, and no other thread may be using the pool. */
void stack_pool_unmap_all (StackPool *self);
