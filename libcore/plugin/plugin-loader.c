/* Finds plugin files on the search path. plugin.c loads them. */

#include "plugin-private.h"

#include <drover/base/drover-error.h>
#include <drover/plugin/drover-plugin-loader.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>

/**
 * DroverPluginLoader:
 *
 * Finds plugins by kind and name, and loads each on first use. It searches the directories given to
 * drover_plugin_loader_set_path(), those in `DROVER_PLUGIN_PATH`, and then the plugin directory installed next to the
 * library. A plugin that the program has registered takes precedence, and the static library finds no other. All of
 * its functions are thread-safe.
 *
 * Since: 0.1
 */
struct _DroverPluginLoader
{
  GObject parent_instance;
  GMutex lock;
  char *path; /* guarded by `lock` */
};

G_DEFINE_FINAL_TYPE (DroverPluginLoader, drover_plugin_loader, G_TYPE_OBJECT)

static const struct
{
  const char *prefix;
  const char *display_name;
} kinds[] = {
  [DROVER_PLUGIN_KIND_POOL] = { "drover-pool-", "thread pool factory" },
  [DROVER_PLUGIN_KIND_STRATEGY] = { "drover-strategy-", "shutdown strategy" },
  [DROVER_PLUGIN_KIND_FORMAT] = { "drover-format-", "file format" },
  [DROVER_PLUGIN_KIND_COMPONENT] = { "drover-component-", "component" },
  [DROVER_PLUGIN_KIND_LANGUAGE] = { "drover-language-", "language" },
  [DROVER_PLUGIN_KIND_PROCESSOR] = { "drover-processor-", "processor" },
  [DROVER_PLUGIN_KIND_MANAGEMENT] = { "drover-management-", "management plugin" },
  [DROVER_PLUGIN_KIND_STORE] = { "drover-store-", "store" },
  [DROVER_PLUGIN_KIND_INTERCEPTOR] = { "drover-interceptor-", "task interceptor" },
};

static void
drover_plugin_loader_finalize (GObject *object)
{
  DroverPluginLoader *self = DROVER_PLUGIN_LOADER (object);

  g_free (self->path);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_plugin_loader_parent_class)->finalize (object);
}

static void
drover_plugin_loader_class_init (DroverPluginLoaderClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_plugin_loader_finalize;
}

static void
drover_plugin_loader_init (DroverPluginLoader *self)
{
  g_mutex_init (&self->lock);
}

/**
 * drover_plugin_loader_new:
 *
 * Returns: (transfer full): a loader
 *
 * Since: 0.1
 */
DroverPluginLoader *
drover_plugin_loader_new (void)
{
  return g_object_new (DROVER_TYPE_PLUGIN_LOADER, NULL);
}

/**
 * drover_plugin_loader_set_path:
 * @self: a loader
 * @path: (nullable): a colon-separated list of directories
 *
 * Sets the directories that are searched first.
 *
 * Since: 0.1
 */
void
drover_plugin_loader_set_path (DroverPluginLoader *self, const char *path)
{
  g_return_if_fail (DROVER_IS_PLUGIN_LOADER (self));

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_free (self->path);
  self->path = g_strdup (path);
}

/* Returns the user's directories, then the installed one. An empty entry is skipped rather than treated as ".". */
static GPtrArray *
list_search_directories (DroverPluginLoader *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const char *installed_directory = drover_get_installed_plugin_directory ();
  const char *paths[] = { self->path, secure_getenv ("DROVER_PLUGIN_PATH") };
  GPtrArray *directories = g_ptr_array_new_with_free_func (g_free);

  if (installed_directory == NULL)
    return directories;

  for (gsize i = 0; i < G_N_ELEMENTS (paths); i++)
    {
      g_auto (GStrv) entries = g_strsplit (paths[i] != NULL ? paths[i] : "", G_SEARCHPATH_SEPARATOR_S, -1);

      for (char **entry = entries; *entry != NULL; entry++)
        if (**entry != '\0')
          g_ptr_array_add (directories, g_canonicalize_filename (*entry, NULL));
    }

  g_ptr_array_add (directories, g_strdup (installed_directory));
  return directories;
}

static int
compare_names (gconstpointer left, gconstpointer right)
{
  return strcmp (*(char *const *) left, *(char *const *) right);
}

/**
 * drover_plugin_loader_list:
 * @self: a loader
 * @kind: a kind of plugin
 *
 * Lists the registered plugins and those on the search path, without loading them.
 *
 * Returns: (transfer full): their names, sorted
 *
 * Since: 0.1
 */
char **
drover_plugin_loader_list (DroverPluginLoader *self, DroverPluginKind kind)
{
  g_return_val_if_fail (DROVER_IS_PLUGIN_LOADER (self), NULL);
  g_return_val_if_fail (kind < G_N_ELEMENTS (kinds), NULL);

  g_autoptr (GPtrArray) directories = list_search_directories (self);
  GPtrArray *names = g_ptr_array_new ();
  gsize prefix_length = strlen (kinds[kind].prefix);

  drover_plugin_list_registered (kind, names);
  for (guint i = 0; i < directories->len; i++)
    {
      g_autoptr (GDir) directory = g_dir_open (directories->pdata[i], 0, NULL);
      const char *file;

      while (directory != NULL && (file = g_dir_read_name (directory)) != NULL)
        if (g_str_has_prefix (file, kinds[kind].prefix) && g_str_has_suffix (file, ".so"))
          {
            g_autofree char *name = g_strndup (file + prefix_length, strlen (file) - prefix_length - strlen (".so"));

            if (!g_ptr_array_find_with_equal_func (names, name, g_str_equal, NULL))
              g_ptr_array_add (names, g_steal_pointer (&name));
          }
    }

  g_ptr_array_sort (names, compare_names);
  g_ptr_array_add (names, NULL);
  return (char **) g_ptr_array_free (names, FALSE);
}

/* A plugin in a user directory overrides the installed one, so the last directory is skipped after a match. Two
 * different files in user directories are an error. */
static char *
find_plugin_file (DroverPluginLoader *self, DroverPluginKind kind, const char *name, GError **error)
{
  g_autoptr (GPtrArray) directories = list_search_directories (self);
  g_autofree char *found = NULL;
  GStatBuf found_status = { 0 };

  for (guint i = 0; i < directories->len - (found != NULL) && strchr (name, '/') == NULL; i++)
    {
      g_autofree char *file = g_strconcat (directories->pdata[i], "/", kinds[kind].prefix, name, ".so", NULL);
      GStatBuf status;

      if (g_stat (file, &status) != 0)
        continue;

      if (found == NULL)
        {
          found = g_steal_pointer (&file);
          found_status = status;
        }
      else if (status.st_dev != found_status.st_dev || status.st_ino != found_status.st_ino)
        {
          g_set_error (error, DROVER_ERROR, DROVER_ERROR_PLUGIN, "cannot use the plugin %s: %s is a duplicate of it",
                       found, file);
          return NULL;
        }
    }

  if (found == NULL)
    {
      g_auto (GStrv) names = drover_plugin_loader_list (self, kind);
      g_autofree char *message = drover_describe_unknown (kinds[kind].display_name, name, (const char *const *) names);

      if (directories->len == 0)
        g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND,
                     "%s; a statically linked program must register each plugin with DROVER_REGISTER_PLUGIN", message);
      else
        g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "%s; no plugin directory contains %s%s.so", message,
                     kinds[kind].prefix, name);
    }

  return g_steal_pointer (&found);
}

static void
append_available_names (DroverPluginLoader *self, DroverPluginKind kind, GError *error)
{
  g_auto (GStrv) names = drover_plugin_loader_list (self, kind);
  g_autofree char *joined_names = g_strjoinv (", ", names);
  g_autofree char *message = error->message;

  error->message = g_strdup_printf ("%s (available: %s)", message, joined_names);
}

/**
 * drover_plugin_loader_load:
 * @self: a loader
 * @kind: a kind of plugin
 * @name: the plugin's name, in any letter case
 * @error: return location for an error that names the file, the cause and the available plugins
 *
 * Finds a plugin and loads it, unless it is already loaded. Its initialization function runs on the calling thread.
 *
 * Returns: (transfer none): the plugin, or %NULL on error
 *
 * Since: 0.1
 */
DroverPlugin *
drover_plugin_loader_load (DroverPluginLoader *self, DroverPluginKind kind, const char *name, GError **error)
{
  g_return_val_if_fail (DROVER_IS_PLUGIN_LOADER (self), NULL);
  g_return_val_if_fail (kind < G_N_ELEMENTS (kinds), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  g_autofree char *lower_case_name = g_ascii_strdown (name, -1);
  DroverPlugin *plugin = NULL;

  if (!drover_plugin_load_registered (kind, lower_case_name, &plugin, error))
    {
      g_autofree char *file = find_plugin_file (self, kind, lower_case_name, error);

      plugin = file != NULL ? drover_plugin_open (file, kind, lower_case_name, error) : NULL;
    }

  if (error != NULL && g_error_matches (*error, DROVER_ERROR, DROVER_ERROR_PLUGIN))
    append_available_names (self, kind, *error);

  return plugin;
}

/**
 * drover_plugin_loader_create:
 * @self: a loader
 * @kind: a kind of plugin
 * @name: the plugin's name
 * @expected: the interface or class that the plugin's type must implement or derive from
 * @error: as for drover_plugin_loader_load()
 *
 * Loads a plugin and creates an instance of its type.
 *
 * Returns: (transfer full): the instance, or %NULL on error
 *
 * Since: 0.1
 */
GObject *
drover_plugin_loader_create (DroverPluginLoader *self, DroverPluginKind kind, const char *name, GType expected,
                             GError **error)
{
  DroverPlugin *plugin = drover_plugin_loader_load (self, kind, name, error);

  return plugin != NULL
             ? drover_plugin_create_instance (plugin, drover_plugin_get_provided_type (plugin), expected, error)
             : NULL;
}
