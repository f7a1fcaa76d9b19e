/* Annotates reference counts: the thread that drops the last reference sees the writes of every earlier owner. */

#include "shim.h"

#include <pthread.h>
#include <sched.h>

/* An opaque type runs its free functions inside its unref function, so the wrapper must acquire before the call, and no
 * other thread may drop a reference between that acquire and the decrement. Unrefs of one object are therefore
 * serialized through the `active_unrefs` list. A free function that blocks delays no other thread, because it runs only
 * when no other reference remains. */
typedef struct ActiveUnref
{
  gconstpointer object;
  pthread_t thread;
  struct ActiveUnref *next;
} ActiveUnref;

static gint active_unrefs_lock;    /* bit 0; locked through REAL(), so that it creates no happens-before edge */
static ActiveUnref *active_unrefs; /* guarded by active_unrefs_lock */

static gboolean
try_register_unref (ActiveUnref *unref)
{
  const ActiveUnref *other;

  REAL (g_bit_lock) (&active_unrefs_lock, 0);
  for (other = active_unrefs; other != NULL; other = other->next)
    if (other->object == unref->object && !pthread_equal (other->thread, unref->thread))
      break;
  if (other == NULL)
    {
      unref->next = active_unrefs;
      active_unrefs = unref;
    }
  REAL (g_bit_unlock) (&active_unrefs_lock, 0);

  return other == NULL;
}

static void
begin_unref (ActiveUnref *unref, gconstpointer object)
{
  *unref = (ActiveUnref){ object, pthread_self (), NULL };
  while (!try_register_unref (unref))
    sched_yield ();

  release (object);
  acquire (object);
}

static void
end_unref (ActiveUnref *unref)
{
  ActiveUnref **link = &active_unrefs;

  REAL (g_bit_lock) (&active_unrefs_lock, 0);
  while (*link != unref)
    link = &(*link)->next;
  *link = unref->next;
  REAL (g_bit_unlock) (&active_unrefs_lock, 0);
}

#define WRAP_UNREF(name, parameters, arguments, object)                                                                \
  void (name) parameters                                                                                               \
  {                                                                                                                    \
    ActiveUnref unref;                                                                                                 \
    begin_unref (&unref, object);                                                                                      \
    REAL (name) arguments;                                                                                             \
    end_unref (&unref);                                                                                                \
  }

/* clang-format off */
WRAP_UNREF (g_array_unref, (GArray *array), (array), array)
WRAP_UNREF (g_async_queue_unref, (GAsyncQueue *queue), (queue), queue)
WRAP_UNREF (g_atomic_rc_box_release, (gpointer mem_block), (mem_block), mem_block)
WRAP_UNREF (g_atomic_rc_box_release_full, (gpointer mem_block, GDestroyNotify clear_func), (mem_block, clear_func), mem_block)
WRAP_UNREF (g_bytes_unref, (GBytes *bytes), (bytes), bytes)
WRAP_UNREF (g_closure_unref, (GClosure *closure), (closure), closure)
WRAP_UNREF (g_hash_table_unref, (GHashTable *hash_table), (hash_table), hash_table)
WRAP_UNREF (g_main_context_unref, (GMainContext *context), (context), context)
WRAP_UNREF (g_ptr_array_unref, (GPtrArray *array), (array), array)
WRAP_UNREF (g_source_unref, (GSource *source), (source), source)
WRAP_UNREF (g_variant_unref, (GVariant *value), (value), value)

ACQUIRES_IF (gboolean, g_atomic_ref_count_compare, (gatomicrefcount *arc, gint val), (arc, val), arc)

RELEASES (void, g_cancellable_cancel, (GCancellable *cancellable), (cancellable), cancellable)
ACQUIRES_IF (gboolean, g_cancellable_is_cancelled, (GCancellable *cancellable), (cancellable), cancellable)
ACQUIRES_IF (gboolean, g_cancellable_set_error_if_cancelled, (GCancellable *cancellable, GError **error), (cancellable, error), cancellable)
/* clang-format on */

gboolean
g_atomic_ref_count_dec (gatomicrefcount *arc)
{
  release (arc);
  if (!REAL (g_atomic_ref_count_dec) (arc))
    return FALSE;

  acquire (arc);
  return TRUE;
}

/* A GObject can be resurrected during dispose, so its unrefs cannot be serialized. Its `ref_count` is accessible, so
 * the wrapper drops all but the last reference itself. It releases the address of `qdata`, which GObject clears just
 * before finalize; that also covers a thread that took and dropped a reference during dispose. */
void
g_object_unref (gpointer object)
{
  GObject *self = object;

  if (G_IS_OBJECT (self))
    {
      gboolean has_toggle_reference = (g_datalist_get_flags (&self->qdata) & 1) != 0;
      guint count = __atomic_load_n (&self->ref_count, __ATOMIC_ACQUIRE);

      release (&self->qdata);
      while (count > 1 && !has_toggle_reference)
        if (__atomic_compare_exchange_n (&self->ref_count, &count, count - 1, FALSE, __ATOMIC_ACQ_REL,
                                         __ATOMIC_ACQUIRE))
          return;
      acquire (&self->qdata);
    }

  REAL (g_object_unref) (object);
}

/* GObject finds an initialized class with an atomic load that is not annotated. It initialized the class under the type
 * system's write lock, so any call that takes the read lock makes the happens-before edge visible. */
gpointer
g_type_class_ref (GType type)
{
  gpointer klass = REAL (g_type_class_ref) (type);

  g_type_get_qdata (type, 0);
  return klass;
}

gpointer
g_object_new (GType object_type, const gchar *first_property_name, ...)
{
  g_autoptr (GTypeClass) klass = g_type_class_ref (object_type);
  va_list arguments;
  GObject *object;

  va_start (arguments, first_property_name);
  object = g_object_new_valist (object_type, first_property_name, arguments);
  va_end (arguments);
  return object;
}
