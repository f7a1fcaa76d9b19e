/* The shared free list of stacks, behind each carrier's StackCache.
 *
 * Invariants:
 * - A stack is in use, in one cache, or in `free_stacks`. That is a LIFO, so the most recently used stack is reused
 *   first.
 * - The first `unused_count` entries of `free_stacks` have not been acquired since the last trim, and the first
 *   `decommitted_count` have no committed pages.
 * - A slab is unmapped only when a trim finds all of its stacks among the unused entries.
 */

#include "stack-pool.h"

#include "stack-mapping.h"

#include <unistd.h>

struct _StackPool
{
  gsize stack_size; /* constant */
  AddressReserve reserve;

  GMutex lock; /* guards the fields below */
  GArray *free_stacks;
  guint unused_count;
  guint decommitted_count;
};

StackPool *
stack_pool_new (gsize stack_size)
{
  StackPool *self = g_new0 (StackPool, 1);
  gsize page_size = (gsize) sysconf (_SC_PAGESIZE);

  self->stack_size = (stack_size + page_size - 1) / page_size * page_size;
  self->free_stacks = g_array_new (FALSE, FALSE, sizeof (Stack));
  return self;
}

void
stack_pool_free (StackPool *self)
{
  stack_pool_unmap_all (self);
  address_reserve_release (&self->reserve);
  g_mutex_clear (&self->reserve.lock);
  g_array_unref (self->free_stacks);
  g_mutex_clear (&self->lock);
  g_free (self);
}

gsize
stack_pool_get_stack_size (const StackPool *self)
{
  return self->stack_size;
}

static gboolean
refill_cache (StackPool *self, StackCache *cache)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint remaining_count;

  if (self->free_stacks->len == 0)
    return FALSE;

  cache->length = MIN (self->free_stacks->len, STACKS_PER_SLAB);
  remaining_count = self->free_stacks->len - cache->length;
  memcpy (cache->stacks, &g_array_index (self->free_stacks, Stack, remaining_count), cache->length * sizeof (Stack));
  g_array_set_size (self->free_stacks, remaining_count);
  self->unused_count = MIN (self->unused_count, remaining_count);
  self->decommitted_count = MIN (self->decommitted_count, remaining_count);
  return TRUE;
}

gboolean
stack_pool_acquire (StackPool *self, StackCache *cache, Stack *stack, GError **error)
{
  if (cache->length == 0)
    cache->is_fresh = !refill_cache (self, cache);
  if (cache->length == 0)
    {
      if (!slab_map (&self->reserve, self->stack_size, cache->stacks, error))
        return FALSE;
      cache->length = STACKS_PER_SLAB;
    }

  *stack = cache->stacks[--cache->length];
  return TRUE;
}

static void
spill_cache (StackPool *self, StackCache *cache, guint count)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  cache->length -= count;
  g_array_append_vals (self->free_stacks, &cache->stacks[cache->length], count);
}

void
stack_pool_release (StackPool *self, StackCache *cache, Stack stack)
{
  if (cache->length == G_N_ELEMENTS (cache->stacks))
    spill_cache (self, cache, STACKS_PER_SLAB);
  cache->stacks[cache->length++] = stack;
}

void
stack_pool_flush (StackPool *self, StackCache *cache)
{
  if (cache->length > 0)
    spill_cache (self, cache, cache->length);
}

gboolean
stack_pool_can_trim (StackPool *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->free_stacks->len > self->decommitted_count;
}

void
stack_pool_trim (StackPool *self)
{
  g_autofree Stack *idle_stacks = NULL;
  guint count;
  guint decommitted_count;
  guint kept_count = 0;

  g_mutex_lock (&self->lock);
  count = self->unused_count;
  decommitted_count = self->decommitted_count;
  idle_stacks = g_memdup2 (self->free_stacks->data, count * sizeof (Stack));
  g_array_remove_range (self->free_stacks, 0, count);
  self->unused_count = self->decommitted_count = 0;
  g_mutex_unlock (&self->lock);

  for (guint i = 0; i < count; i++)
    idle_stacks[i].slab->idle_count++;
  for (guint i = 0; i < count; i++)
    {
      if (idle_stacks[i].slab->idle_count < STACKS_PER_SLAB)
        {
          if (i >= decommitted_count)
            slab_decommit (idle_stacks[i], self->stack_size);
          idle_stacks[kept_count++] = idle_stacks[i];
        }
      else if (++idle_stacks[i].slab->discarded_count == STACKS_PER_SLAB)
        slab_unmap (idle_stacks[i].slab);
    }
  for (guint i = 0; i < kept_count; i++)
    idle_stacks[i].slab->idle_count = 0;
  if (count > 0)
    address_reserve_release (&self->reserve);

  g_mutex_lock (&self->lock);
  g_array_prepend_vals (self->free_stacks, idle_stacks, kept_count);
  self->decommitted_count = kept_count;
  self->unused_count = self->free_stacks->len;
  g_mutex_unlock (&self->lock);
}

void
stack_pool_unmap_all (StackPool *self)
{
  self->unused_count = self->free_stacks->len;
  stack_pool_trim (self);
}
