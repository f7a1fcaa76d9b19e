/* Validates plugin descriptors, and keeps the process-wide table of the plugins that are loaded or registered. */

#include "plugin-private.h"

#include <dlfcn.h>
#include <drover/base/drover-error.h>
#include <string.h>

/**
 * DroverPlugin:
 *
 * A loaded plugin. It is never unloaded, because its types and threads would outlive the unloading.
 *
 * Since: 0.1
 */
struct _DroverPlugin
{
  GObject parent_instance;
  const DroverPluginDescriptor *descriptor;
  DroverPluginName entry;
  void *library; /* the dlopen () handle, or NULL if the program registered the plugin */
  char *origin;  /* its file or, if it is registered, its quoted name */

  /* Written once, under loaded_plugins_lock, before the loader returns the plugin. */
  gboolean is_initialized;
  GType provided_type;
};

G_DEFINE_FINAL_TYPE (DroverPlugin, drover_plugin, G_TYPE_OBJECT)

/* Recursive, because a plugin's initialization function may load another plugin. */
static GRecMutex loaded_plugins_lock;
static GHashTable *loaded_plugins; /* "KIND/NAME" → DroverPlugin; guarded by loaded_plugins_lock */

static void
drover_plugin_class_init (DroverPluginClass *klass)
{
}

static void
drover_plugin_init (DroverPlugin *self)
{
}

/* Returns the entry for @name in `descriptor->others`, or else the descriptor's primary entry. */
static DroverPluginName
find_entry (const DroverPluginDescriptor *descriptor, const char *name)
{
  for (const DroverPluginName *other = descriptor->others; other != NULL && other->name != NULL; other++)
    if (g_str_equal (other->name, name))
      return *other;

  return (DroverPluginName){ descriptor->name, descriptor->summary, descriptor->get_type };
}

/* Returns why this library cannot use @descriptor, or NULL if it can. */
static char *
check_compatibility (const DroverPluginDescriptor *descriptor)
{
  if (descriptor->abi != DROVER_PLUGIN_ABI)
    return g_strdup_printf ("it was built for %s Drover (ABI %u; this library has ABI %u)",
                            descriptor->abi > DROVER_PLUGIN_ABI ? "a newer" : "an older", descriptor->abi,
                            DROVER_PLUGIN_ABI);

  if (descriptor->version > G_ENCODE_VERSION (DROVER_MAJOR_VERSION, DROVER_MINOR_VERSION))
    return g_strdup_printf ("it was built for a newer Drover (%u.%u; this library is " DROVER_VERSION ")",
                            descriptor->version >> 16, (descriptor->version >> 8) & 0xff);

  return NULL;
}

static gboolean
fail_plugin (GError **error, const char *origin, const char *reason)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_PLUGIN, "cannot use the plugin %s: %s", origin, reason);
  return FALSE;
}

static char *
format_key (DroverPluginKind kind, const char *name)
{
  g_autofree char *lower_case_name = g_ascii_strdown (name, -1);

  return g_strdup_printf ("%d/%s", kind, lower_case_name);
}

static DroverPlugin *
lookup_locked (DroverPluginKind kind, const char *name)
{
  g_autofree char *key = format_key (kind, name);

  return loaded_plugins != NULL ? g_hash_table_lookup (loaded_plugins, key) : NULL;
}

/* Takes @origin. */
static DroverPlugin *
add_locked (const DroverPluginDescriptor *descriptor, const char *name, void *library, char *origin)
{
  DroverPlugin *self = g_object_new (DROVER_TYPE_PLUGIN, NULL);

  self->descriptor = descriptor;
  self->entry = find_entry (descriptor, name);
  self->library = library;
  self->origin = origin;

  if (loaded_plugins == NULL)
    loaded_plugins = g_hash_table_new (g_str_hash, g_str_equal);
  g_hash_table_insert (loaded_plugins, format_key (descriptor->kind, name), self);
  return self;
}

static gboolean
call_initialize (const DroverPluginDescriptor *descriptor, const char *origin, GError **error)
{
  g_autoptr (GError) cause = NULL;

  if (descriptor->initialize == NULL || drover_ensure_error (descriptor->initialize (&cause), &cause, "initialize"))
    return TRUE;

  g_prefix_error_literal (&cause, "its initialization failed: ");
  return fail_plugin (error, origin, cause->message);
}

static DroverPlugin *
resolve_type_locked (DroverPlugin *self)
{
  self->provided_type = self->entry.get_type != NULL ? self->entry.get_type () : self->descriptor->type;
  self->is_initialized = TRUE;
  return self;
}

/* A plugin that calls a function of a later release fails in dlopen (), before its descriptor can be read. */
static char *
describe_dlopen_error (const char *message)
{
  if (strstr (message, "undefined symbol: drover_") == NULL)
    return g_strdup (message);

  return g_strdup_printf ("it was probably built for a newer Drover (this library is " DROVER_VERSION "): %s", message);
}

static const DroverPluginDescriptor *
find_descriptor (void *library)
{
  const DroverPluginDescriptor *descriptor = dlsym (library, "drover_plugin_descriptor");
  const DroverPluginDescriptor *(*describe) (void) =
      descriptor == NULL ? dlsym (library, "drover_plugin_describe") : NULL;

  return describe != NULL ? describe () : descriptor;
}

/* Returns why @descriptor, which may be NULL, is not that of the plugin @name; or NULL if it is. */
static char *
check_file_descriptor (const DroverPluginDescriptor *descriptor, DroverPluginKind kind, const char *name)
{
  if (descriptor == NULL)
    return g_strdup (
        "it has no descriptor (the symbol drover_plugin_descriptor); define one with DROVER_DEFINE_PLUGIN");

  char *reason = check_compatibility (descriptor);

  if (reason == NULL && (descriptor->kind != kind || g_strcmp0 (find_entry (descriptor, name).name, name) != 0))
    return g_strdup_printf ("the kind or name (\"%s\") in its descriptor does not match its file name",
                            descriptor->name);

  return reason;
}

/* Loads @file unless it is already loaded. Returns the plugin, which is never freed, or NULL on error. */
DroverPlugin *
drover_plugin_open (const char *file, DroverPluginKind kind, const char *name, GError **error)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&loaded_plugins_lock);
  DroverPlugin *self = lookup_locked (kind, name);
  void *library = dlopen (file, RTLD_NOW | RTLD_LOCAL);
  const DroverPluginDescriptor *descriptor = NULL;
  g_autofree char *reason = NULL;

  if (library == NULL)
    reason = describe_dlopen_error (dlerror ());
  else if (self != NULL && self->library == library)
    return self;
  else if (self != NULL)
    reason = g_strdup_printf ("it is a duplicate of %s, which is already loaded", self->origin);
  else
    reason = check_file_descriptor (descriptor = find_descriptor (library), kind, name);

  if (reason != NULL || descriptor == NULL)
    fail_plugin (error, file, reason);
  else if (call_initialize (descriptor, file, error))
    return resolve_type_locked (add_locked (descriptor, name, library, g_strdup (file)));

  return NULL;
}

/* Returns FALSE if the program has not registered @name. Otherwise it sets *@plugin, to NULL on error. */
gboolean
drover_plugin_load_registered (DroverPluginKind kind, const char *name, DroverPlugin **plugin, GError **error)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&loaded_plugins_lock);
  DroverPlugin *self = lookup_locked (kind, name);

  if (self == NULL || self->library != NULL)
    return FALSE;

  if (self->is_initialized)
    *plugin = self;
  else
    *plugin = call_initialize (self->descriptor, self->origin, error) ? resolve_type_locked (self) : NULL;
  return TRUE;
}

/* Appends the name of each registered plugin of @kind to @names, as a newly allocated string. */
void
drover_plugin_list_registered (DroverPluginKind kind, GPtrArray *names)
{
  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&loaded_plugins_lock);
  GHashTableIter iterator;
  DroverPlugin *self;

  if (loaded_plugins != NULL)
    for (g_hash_table_iter_init (&iterator, loaded_plugins);
         g_hash_table_iter_next (&iterator, NULL, (gpointer *) &self);)
      if (self->library == NULL && self->descriptor->kind == kind)
        g_ptr_array_add (names, g_ascii_strdown (self->entry.name, -1));
}

/* Returns an instance of @type, which is the type that @self provides or its adapter; or NULL on error. */
GObject *
drover_plugin_create_instance (DroverPlugin *self, GType type, GType expected, GError **error)
{
  if (G_TYPE_IS_OBJECT (type) && !G_TYPE_IS_ABSTRACT (type) && g_type_is_a (type, expected))
    return g_object_new (type, NULL);

  g_autofree char *reason = g_strdup_printf ("its type is not an instantiable %s", g_type_name (expected));

  fail_plugin (error, self->origin, reason);
  return NULL;
}

/**
 * drover_plugin_descriptor_new: (skip)
 * @abi: the %DROVER_PLUGIN_ABI of the caller's headers
 * @version: the `DROVER_VERSION_MAX_ALLOWED` of the caller
 * @kind: the kind of plugin
 * @name: its name
 * @summary: a one-line description
 * @type: the type that it provides
 *
 * Implements `DROVER_PLUGIN_DESCRIPTOR_NEW`. Thread-safe.
 *
 * Returns: (transfer full): a descriptor, which is never freed once it is loaded or registered
 *
 * Since: 0.2
 */
DroverPluginDescriptor *
drover_plugin_descriptor_new (guint32 abi, guint32 version, DroverPluginKind kind, const char *name,
                              const char *summary, GType type)
{
  g_return_val_if_fail (name != NULL, NULL);
  g_return_val_if_fail (summary != NULL, NULL);

  DroverPluginDescriptor descriptor = { abi,         version, kind, g_intern_string (name), g_intern_string (summary),
                                        .type = type };

  return g_memdup2 (&descriptor, sizeof descriptor);
}

/**
 * drover_plugin_register: (skip)
 * @descriptor: a descriptor that stays valid until the process exits
 * @error: return location for an error
 *
 * Makes a plugin that is linked into the program available to every context, under each of its names. It takes
 * precedence over a plugin file of the same name, and is initialized on first use. Registering @descriptor again has
 * no effect. `DROVER_REGISTER_PLUGIN` calls this function. Thread-safe.
 *
 * Returns: %FALSE if the plugin was built for a newer release, or one of its names is already loaded or registered
 *
 * Since: 0.2
 */
gboolean
drover_plugin_register (const DroverPluginDescriptor *descriptor, GError **error)
{
  g_return_val_if_fail (descriptor != NULL, FALSE);

  g_autofree char *reason = check_compatibility (descriptor);

  /* With another ABI, even the offset of the name is unknown. */
  if (descriptor->abi != DROVER_PLUGIN_ABI)
    return fail_plugin (error, "that the program registers", reason);

  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&loaded_plugins_lock);
  g_autofree char *origin = g_strdup_printf ("\"%s\"", descriptor->name);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();

  g_ptr_array_add (names, (gpointer) descriptor->name);
  for (const DroverPluginName *other = descriptor->others; other != NULL && other->name != NULL; other++)
    g_ptr_array_add (names, (gpointer) other->name);

  for (guint i = 0; reason == NULL && i < names->len; i++)
    {
      DroverPlugin *existing = lookup_locked (descriptor->kind, names->pdata[i]);

      if (existing != NULL && existing->library == NULL && existing->descriptor == descriptor)
        return TRUE;
      if (existing != NULL)
        reason = g_strdup_printf ("it is a duplicate of %s, which is already %s", existing->origin,
                                  existing->library != NULL ? "loaded" : "registered");
    }

  if (reason != NULL)
    return fail_plugin (error, origin, reason);

  for (guint i = 0; i < names->len; i++)
    add_locked (descriptor, names->pdata[i], NULL, g_strdup (origin));
  return TRUE;
}

/**
 * drover_plugin_register_type:
 * @kind: the kind of plugin
 * @name: its name, such as the scheme of a component's URIs
 * @summary: a one-line description
 * @type: the type that it provides; see #DroverPluginKind
 * @error: return location for an error
 *
 * Makes a type of the program available to every context, as if a plugin file provided it. It takes precedence over a
 * file of the same name. Thread-safe.
 *
 * Returns: %FALSE if a plugin of that kind and name is already loaded or registered
 *
 * Since: 0.2
 */
gboolean
drover_plugin_register_type (DroverPluginKind kind, const char *name, const char *summary, GType type, GError **error)
{
  g_return_val_if_fail (name != NULL, FALSE);
  g_return_val_if_fail (summary != NULL, FALSE);

  DroverPluginDescriptor *descriptor = DROVER_PLUGIN_DESCRIPTOR_NEW (kind, name, summary, type);

  if (drover_plugin_register (descriptor, error))
    return TRUE;

  g_free (descriptor);
  return FALSE;
}

/**
 * drover_plugin_get_summary:
 * @self: a plugin
 *
 * Thread-safe.
 *
 * Returns: a one-line description of the plugin
 *
 * Since: 0.1
 */
const char *
drover_plugin_get_summary (DroverPlugin *self)
{
  g_return_val_if_fail (DROVER_IS_PLUGIN (self), NULL);

  return self->entry.summary;
}

/**
 * drover_plugin_get_provided_type:
 * @self: a plugin
 *
 * Thread-safe.
 *
 * Returns: the type that the plugin provides; see #DroverPluginKind
 *
 * Since: 0.1
 */
GType
drover_plugin_get_provided_type (DroverPlugin *self)
{
  g_return_val_if_fail (DROVER_IS_PLUGIN (self), G_TYPE_INVALID);

  return self->provided_type;
}
