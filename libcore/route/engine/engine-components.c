/* What the engine creates endpoints from: the component table, declared URIs and the components' shared objects. */

#include "engine-components-private.h"

#include "engine-state-private.h"

/* The engine's lock guards all of it. */
struct _DroverEngineComponents
{
  DroverComponentTable *table;
  DroverUriSet *file_uris;    /* declared by routes from files, which a reload replaces */
  DroverUriSet *other_uris;   /* declared by any other route */
  gboolean is_compiling_file; /* selects the set that drover_engine_declare_uri () adds to */
  GHashTable *shared_objects; /* a component's `shared_type` → its one instance */
};

/* Takes a new reference to @table, or creates an empty one if that is NULL. */
DroverEngineComponents *
drover_engine_components_new (DroverComponentTable *table)
{
  DroverEngineComponents *self = g_new0 (DroverEngineComponents, 1);

  self->table = table != NULL ? drover_component_table_ref (table) : drover_component_table_new ();
  self->file_uris = drover_uri_set_new ();
  self->other_uris = drover_uri_set_new ();
  self->shared_objects = g_hash_table_new_full (NULL, NULL, NULL, g_object_unref);
  return self;
}

void
drover_engine_components_free (DroverEngineComponents *self)
{
  drover_component_table_unref (self->table);
  drover_uri_set_free (self->file_uris);
  drover_uri_set_free (self->other_uris);
  g_hash_table_unref (self->shared_objects);
  g_free (self);
}

/* Installs *@table and *@file_uris in one step, and stores the previous ones there. A second call undoes the first. */
void
drover_engine_swap_declarations (DroverEngine *self, DroverComponentTable **table, DroverUriSet **file_uris)
{
  DROVER_ENGINE_LOCK (self);
  DroverComponentTable *previous_table = self->components->table;
  DroverUriSet *previous_uris = self->components->file_uris;

  self->components->table = *table;
  self->components->file_uris = *file_uris;
  *table = previous_table;
  *file_uris = previous_uris;
}

/* Returns a new reference to the table in use, not a copy. */
DroverComponentTable *
drover_engine_dup_component_table (DroverEngine *self)
{
  DROVER_ENGINE_LOCK (self);

  return drover_component_table_ref (self->components->table);
}

void
drover_engine_add_component_alias (DroverEngine *self, const char *scheme, DroverNode *component)
{
  DROVER_ENGINE_LOCK (self);

  drover_component_table_add_alias (self->components->table, scheme, component);
}

void
drover_engine_add_component_default (DroverEngine *self, const char *scheme, DroverNode *key, DroverNode *value)
{
  DROVER_ENGINE_LOCK (self);

  drover_component_table_add_default (self->components->table, scheme, key, value);
}

DroverNode *
drover_engine_get_component_defaults_locked (DroverEngine *self, const char *scheme)
{
  return drover_component_table_get_defaults (self->components->table, scheme);
}

DroverEndpoint *
drover_engine_create_endpoint (DroverEngine *self, const char *scheme, GError **error)
{
  DROVER_ENGINE_LOCK (self);

  return drover_component_table_create_endpoint (self->components->table, self->loader, scheme, error);
}

void
drover_engine_set_compiling_file_locked (DroverEngine *self, gboolean is_compiling_file)
{
  self->components->is_compiling_file = is_compiling_file;
}

void
drover_engine_declare_uri (DroverEngine *self, const char *uri)
{
  DROVER_ENGINE_LOCK (self);
  DroverEngineComponents *components = self->components;

  drover_uri_set_add (components->is_compiling_file ? components->file_uris : components->other_uris, uri);
}

gboolean
drover_engine_is_uri_declared (DroverEngine *self, const char *uri)
{
  DROVER_ENGINE_LOCK (self);

  return drover_uri_set_contains (self->components->other_uris, uri)
         || drover_uri_set_contains (self->components->file_uris, uri);
}

/* Returns the one instance of @type, or NULL for G_TYPE_INVALID. If a new instance is a DroverService, it is started
 * unless the engine is stopped. */
GObject *
drover_engine_dup_shared_object (DroverEngine *self, GType type)
{
  if (type == G_TYPE_INVALID)
    return NULL;

  DROVER_ENGINE_LOCK (self);
  GObject *shared = g_hash_table_lookup (self->components->shared_objects, GSIZE_TO_POINTER (type));

  if (shared == NULL)
    {
      shared = g_object_new (type, NULL);
      g_hash_table_insert (self->components->shared_objects, GSIZE_TO_POINTER (type), shared);
      if (DROVER_IS_SERVICE (shared) && drover_service_get_status (DROVER_SERVICE (self)) != DROVER_STATUS_STOPPED)
        drover_service_start (DROVER_SERVICE (shared), NULL);
    }

  return g_object_ref (shared);
}

/* Returns references to the shared objects that are instances of @type. */
GPtrArray *
drover_engine_list_shared_objects (DroverEngine *self, GType type)
{
  DROVER_ENGINE_LOCK (self);
  GPtrArray *objects = g_ptr_array_new_with_free_func (g_object_unref);
  GHashTableIter iterator;
  gpointer object;

  g_hash_table_iter_init (&iterator, self->components->shared_objects);
  while (g_hash_table_iter_next (&iterator, NULL, &object))
    if (G_TYPE_CHECK_INSTANCE_TYPE (object, type))
      g_ptr_array_add (objects, g_object_ref (object));

  return objects;
}
