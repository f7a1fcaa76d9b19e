/* The slab allocator for futures. See slab-private.h for its interface.
 *
 * A slab has one reference for each of its futures, and one for being in `slabs`; the thread that drops the last unmaps
 * it. A slot is free when its `is_allocated` is clear, which the freeing thread stores with release order and the
 * allocating thread loads with acquire order. The allocator scans the current slab once for free slots, and then
 * switches to a slab that is at least half free, or else to a new one. So a few long-lived futures cannot make memory
 * grow without bound. */

#include "slab-private.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void) 0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void) 0)
#endif

constexpr gsize MAX_HEADER_BYTES = 128;
constexpr guint SLOT_COUNT = (HUGE_PAGE_BYTES - MAX_HEADER_BYTES) / (sizeof (DroverFuture) + 1);

typedef struct
{
  GList link;
  _Atomic guint ref_count; /* sequentially consistent */
  _Atomic guint8 is_allocated[SLOT_COUNT];
  DroverFuture futures[SLOT_COUNT];
} Slab;

static_assert (sizeof (Slab) <= HUGE_PAGE_BYTES);
static_assert (SLOT_COUNT < G_MAXUINT16);

static void
unref_slab (Slab *slab, guint count)
{
  if (atomic_fetch_sub (&slab->ref_count, count) != count)
    return;

  ASAN_UNPOISON_MEMORY_REGION (slab->futures, sizeof slab->futures);
  drover_unmap_huge_page (slab);
}

static void
release_reserved_refs (DroverSlabAllocator *self)
{
  if (self->reserved_refs > 0)
    unref_slab (self->slabs.head->data, self->reserved_refs);
  self->reserved_refs = 0;
}

/* Chooses the next current slab, and reserves a reference for each slot, so that an allocation needs no atomic add. */
static void
switch_slab (DroverSlabAllocator *self)
{
  Slab *slab = NULL;

  release_reserved_refs (self);
  for (GList *link = self->slabs.tail; link != NULL && slab == NULL; link = link->prev)
    if (atomic_load (&((Slab *) link->data)->ref_count) <= SLOT_COUNT / 2)
      slab = link->data;

  if (slab != NULL)
    g_queue_unlink (&self->slabs, &slab->link);
  else
    {
      slab = drover_map_huge_page ();
      slab->link.data = slab;
      atomic_init (&slab->ref_count, 1);
      ASAN_POISON_MEMORY_REGION (slab->futures, sizeof slab->futures);
    }

  g_queue_push_head_link (&self->slabs, &slab->link);
  atomic_fetch_add (&slab->ref_count, SLOT_COUNT);
  self->reserved_refs = SLOT_COUNT;
  self->next_slot = 0;
}

DroverFuture *
drover_slab_allocate_future (DroverSlabAllocator *self)
{
  for (;;)
    {
      if (self->reserved_refs == 0 || self->next_slot == SLOT_COUNT)
        switch_slab (self);

      Slab *slab = self->slabs.head->data;
      guint slot = self->next_slot++;

      if (!load_acquire (&slab->is_allocated[slot]))
        {
          store_relaxed (&slab->is_allocated[slot], TRUE);
          self->reserved_refs--;
          ASAN_UNPOISON_MEMORY_REGION (&slab->futures[slot], sizeof (DroverFuture));
          slab->futures[slot].slab_slot = slot + 1;
          return &slab->futures[slot];
        }
    }
}

void
drover_slab_free_future (DroverFuture *future)
{
  guint slot = future->slab_slot - 1;
  Slab *slab = (Slab *) ((char *) (future - slot) - offsetof (Slab, futures));

  ASAN_POISON_MEMORY_REGION (future, sizeof (DroverFuture));
  store_release (&slab->is_allocated[slot], FALSE);
  unref_slab (slab, 1);
}

void
drover_slab_allocator_trim (DroverSlabAllocator *self, gboolean keep_current)
{
  if (!keep_current)
    release_reserved_refs (self);

  for (GList *link = self->slabs.head, *next_link; link != NULL; link = next_link)
    {
      next_link = link->next;
      if (atomic_load (&((Slab *) link->data)->ref_count) == 1)
        {
          g_queue_unlink (&self->slabs, link);
          unref_slab (link->data, 1);
        }
    }
}

void
drover_slab_allocator_clear (DroverSlabAllocator *self)
{
  release_reserved_refs (self);
  while (self->slabs.head != NULL)
    unref_slab (g_queue_pop_head_link (&self->slabs)->data, 1);
}
