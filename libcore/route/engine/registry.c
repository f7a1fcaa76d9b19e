/* The registry: a table of named objects. */

#include "registry-private.h"

#include "config/node-private.h"

#include <string.h>

struct _DroverRegistry
{
  GRecMutex *lock;
  GHashTable *objects; /* lock: name → GObject */
};

/* Borrows @lock, the engine's, so that no other thread sees objects that a reload binds temporarily for validation. */
DroverRegistry *
drover_registry_new (GRecMutex *lock)
{
  DroverRegistry *self = g_new (DroverRegistry, 1);

  *self = (DroverRegistry){ lock, g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref) };
  return self;
}

void
drover_registry_free (DroverRegistry *self)
{
  g_hash_table_unref (self->objects);
  g_free (self);
}

void
drover_registry_bind (DroverRegistry *self, const char *name, GObject *object)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (self->lock);

  g_hash_table_insert (self->objects, g_strdup (name), g_object_ref (object));
}

/* Binds @name to @object, or unbinds it if that is NULL. Returns the previous object, or NULL. */
GObject *
drover_registry_swap_object (DroverRegistry *self, const char *name, GObject *object)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (self->lock);
  GObject *previous = drover_registry_dup_object (self, name, G_TYPE_OBJECT);

  if (object != NULL)
    drover_registry_bind (self, name, object);
  else
    g_hash_table_remove (self->objects, name);
  return previous;
}

/* Returns NULL unless @name is bound to an instance of @type. */
gpointer
drover_registry_dup_object (DroverRegistry *self, const char *name, GType type)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (self->lock);
  GObject *object = g_hash_table_lookup (self->objects, name);

  return object != NULL && G_TYPE_CHECK_INSTANCE_TYPE (object, type) ? g_object_ref (object) : NULL;
}

/* Returns the names of the instances of @type, in an array that frees them. */
GPtrArray *
drover_registry_list_names (DroverRegistry *self, GType type)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (self->lock);
  GPtrArray *names = g_ptr_array_new_with_free_func (g_free);
  GHashTableIter iterator;
  gpointer name, object;

  g_hash_table_iter_init (&iterator, self->objects);
  while (g_hash_table_iter_next (&iterator, &name, &object))
    if (G_TYPE_CHECK_INSTANCE_TYPE (object, type))
      g_ptr_array_add (names, g_strdup (name));

  return names;
}

/* Camel writes a reference as name, #name or #bean:name. */
const char *
drover_reference_get_name (DroverNode *reference)
{
  const char *text = reference->text != NULL ? reference->text : "";

  return g_str_has_prefix (text, "#bean:") ? text + strlen ("#bean:") : text + (*text == '#');
}
