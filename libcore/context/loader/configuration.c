/* Holds the settings, the pool declarations and the list of files that a context has loaded. */

#include "configuration-private.h"

DroverConfiguration *
drover_configuration_new (void)
{
  DroverConfiguration *self = g_new (DroverConfiguration, 1);

  self->settings = drover_settings_new ();
  self->declared_pools = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref);
  self->source_sets = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_source_set_free);
  self->file_signatures = drover_file_signatures_new ();
  return self;
}

void
drover_configuration_free (DroverConfiguration *self)
{
  drover_settings_free (self->settings);
  g_ptr_array_unref (self->declared_pools);
  g_ptr_array_unref (self->source_sets);
  g_hash_table_unref (self->file_signatures);
  g_free (self);
}

/* Appends @source_set, and removes any earlier one with the same paths. */
void
drover_configuration_take_source_set (DroverConfiguration *self, DroverSourceSet *source_set)
{
  for (guint i = self->source_sets->len; i-- > 0;)
    if (g_strv_equal ((const char *const *) ((DroverSourceSet *) self->source_sets->pdata[i])->paths,
                      (const char *const *) source_set->paths))
      g_ptr_array_remove_index (self->source_sets, i);

  g_ptr_array_add (self->source_sets, source_set);
}

/* Call it before reading @path, so that a write during the read is detected as a change. */
void
drover_configuration_record_file (DroverConfiguration *self, const char *path)
{
  g_hash_table_insert (self->file_signatures, g_strdup (path), drover_compute_file_signature (path));
}
