/* Gives the engine a store for each run of a context, as the options and the loaded route files specify. */

#include "context-private.h"
#include "lifecycle/controller-private.h"

#include <drover/context/drover-context-store.h>

G_LOCK_DEFINE_STATIC (context_store);

static gboolean
is_option_file (const char *path)
{
  g_autofree char *name = g_path_get_basename (path);

  return g_str_has_suffix (name, ".properties") || g_pattern_match_simple ("application.y*ml", name)
         || g_pattern_match_simple ("application-*.y*ml", name);
}

/* Returns the route files and the directories that were loaded. Option files do not identify an application, unless it
 * has nothing else. */
static char **
list_route_paths (DroverConfiguration *configuration)
{
  g_autoptr (GStrvBuilder) route_paths = g_strv_builder_new ();
  g_autoptr (GStrvBuilder) option_files = g_strv_builder_new ();

  for (guint i = 0; i < configuration->source_sets->len; i++)
    {
      DroverSourceSet *source_set = configuration->source_sets->pdata[i];
      g_autoptr (GError) ignored = NULL; /* a directory that has been deleted since it was loaded */
      g_auto (GStrv) files = drover_source_set_list_files (source_set, &ignored);

      for (char **file = files; *file != NULL; file++)
        g_strv_builder_add (is_option_file (*file) ? option_files : route_paths, *file);
      for (char **path = source_set->paths; *path != NULL; path++)
        if (!g_strv_contains ((const char *const *) files, *path) && g_file_test (*path, G_FILE_TEST_IS_DIR))
          g_strv_builder_add (route_paths, *path);
    }

  g_auto (GStrv) paths = g_strv_builder_end (route_paths);

  return *paths != NULL ? g_steal_pointer (&paths) : g_strv_builder_end (option_files);
}

static gboolean
is_store_enabled (const DroverOptionTarget *options)
{
  if (options->store_enabled >= 0)
    return options->store_enabled;

  return options->is_store_offered || options->store.directory != NULL;
}

/* Called before the engine starts. Fails if the store exists and cannot be used. */
gboolean
drover_context_start_store (DroverContext *self, GError **error)
{
  g_autoptr (DroverLazyStore) store = NULL;

  if (is_store_enabled (&self->options))
    {
      store = drover_context_create_store (self, error);
      if (store == NULL || !drover_lazy_store_check (store, error))
        return FALSE;
    }

  G_LOCK (context_store);
  g_set_object (&self->store, store);
  G_UNLOCK (context_store);
  drover_engine_set_store (self->engine, DROVER_STORE (store));
  return TRUE;
}

/* Called after the engine has stopped. */
void
drover_context_stop_store (DroverContext *self)
{
  g_autoptr (DroverLazyStore) store = drover_context_dup_store (self);

  if (store != NULL)
    drover_lazy_store_close (store);
}

/**
 * drover_context_offer_store:
 * @self: a context
 *
 * Enables the store from the next start, unless `drover.store.enabled` is false. `drover run` calls this.
 *
 * Since: 0.2
 */
void
drover_context_offer_store (DroverContext *self)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));

  self->options.is_store_offered = TRUE;
}

/**
 * drover_context_create_store:
 * @self: a context
 * @error: %DROVER_ERROR_INVALID if no option, variable or route file determines the state directory
 *
 * Gives access to the store that the current options and route files select, whether or not it is enabled or the
 * context is running. The result has claims of its own, and the context does not use it.
 *
 * Returns: (transfer full): the store, or %NULL on error
 *
 * Since: 0.2
 */
DroverLazyStore *
drover_context_create_store (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  g_auto (GStrv) paths = list_route_paths (self->configuration);

  return drover_lazy_store_new (self->loader, &self->options.store, (const char *const *) paths, error);
}

/**
 * drover_context_dup_store:
 * @self: a context
 *
 * Thread-safe.
 *
 * Returns: (transfer full) (nullable): the store of its current or last run, or %NULL if that had none
 *
 * Since: 0.2
 */
DroverLazyStore *
drover_context_dup_store (DroverContext *self)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);

  DroverLazyStore *store = NULL;

  G_LOCK (context_store);
  g_set_object (&store, self->store);
  G_UNLOCK (context_store);
  return store;
}

/**
 * drover_context_count_stored_messages:
 * @self: a context
 * @counts: (out caller-allocates): the numbers of messages, which are 0 if it has no store
 * @error: return location for an error
 *
 * Thread-safe. It may block on the disk.
 *
 * Returns: whether they were counted
 *
 * Since: 0.2
 */
gboolean
drover_context_count_stored_messages (DroverContext *self, DroverStoreCounts *counts, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);
  g_return_val_if_fail (counts != NULL, FALSE);

  g_autoptr (DroverLazyStore) store = drover_context_dup_store (self);

  *counts = (DroverStoreCounts){};
  return store == NULL || drover_store_count (DROVER_STORE (store), counts, error);
}

/**
 * drover_context_restore_messages:
 * @self: a context
 *
 * Begins to restore the messages that have become restorable since the context started, and does not wait. It does
 * nothing unless the context is running. Call it in the context's main context.
 *
 * Since: 0.2
 */
void
drover_context_restore_messages (DroverContext *self)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));

  drover_engine_restore_messages (self->engine);
}
