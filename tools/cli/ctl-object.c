/* The verbs of drover ctl that act on one object: get, set and route. */

#include "ctl.h"

static const struct
{
  const char *prefix; /* as typed by the user; ends with a slash if an id follows */
  const char *path;
  const char *interface;
} kinds[] = {
  { "context", CONTEXT_PATH, CONTEXT_INTERFACE },        { "shutdown", SHUTDOWN_PATH, SHUTDOWN_INTERFACE },
  { "pool/", POOLS_PATH "/", POOL_INTERFACE },           { "route/", ROUTES_PATH "/", ROUTE_INTERFACE },
  { "factory/", FACTORIES_PATH "/", FACTORY_INTERFACE },
};

typedef struct
{
  char *path;
  const char *interface;
  GVariant *values;
} Object;

static void
object_clear (Object *self)
{
  g_clear_pointer (&self->path, g_free);
  g_clear_pointer (&self->values, g_variant_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Object, object_clear)

static gboolean
set_unknown_name_error (const char *category, const char *name, GPtrArray *known, GError **error)
{
  g_autofree char *message = drover_describe_unknown (category, name, (const char *const *) known->pdata);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, message);
  return FALSE;
}

static gboolean
set_unknown_object_error (Request *request, const char *name, GError **error)
{
  g_autoptr (GVariant) reply =
      instance_call (request->instance, ROOT_PATH, MANAGER_INTERFACE, "GetManagedObjects", NULL, error);
  g_autoptr (GPtrArray) known = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  g_autoptr (GVariantIter) objects = NULL;
  const char *path;

  if (reply == NULL)
    return FALSE;

  g_variant_get (reply, "(a{oa{sa{sv}}})", &objects);
  while (g_variant_iter_loop (objects, "{&o@a{sa{sv}}}", &path, NULL))
    for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
      if (g_str_has_prefix (path, kinds[i].path))
        {
          g_autofree guint8 *id = g_dbus_unescape_object_path (path + strlen (kinds[i].path));

          g_ptr_array_add (known, g_strconcat (kinds[i].prefix, id, NULL));
        }

  return set_unknown_name_error ("object", name, known, error);
}

/* Fetches into @object the current properties of the object that @name, such as pool/ID, denotes. */
static gboolean
fetch_object (Request *request, const char *name, Object *object, GError **error)
{
  g_autoptr (GVariant) reply = NULL;

  object_clear (object);
  for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (g_str_has_prefix (name, kinds[i].prefix))
      {
        const char *id = name + strlen (kinds[i].prefix);
        g_autofree char *escaped =
            *id != '\0' || g_str_has_suffix (kinds[i].prefix, "/") ? g_dbus_escape_object_path (id) : NULL;

        *object = (Object){ g_strconcat (kinds[i].path, escaped, NULL), kinds[i].interface };
        reply = instance_call (request->instance, object->path, PROPERTIES_INTERFACE, "GetAll",
                               g_variant_new ("(s)", object->interface), NULL);
      }

  if (reply == NULL)
    return set_unknown_object_error (request, name, error);

  object->values = g_variant_get_child_value (reply, 0);
  return TRUE;
}

/* Converts a D-Bus member name to an option key: PoolSize becomes pool-size. */
static char *
convert_to_key (const char *member)
{
  GString *key = g_string_new (NULL);

  for (const char *cursor = member; *cursor != '\0'; cursor++)
    {
      if (cursor > member && g_ascii_isupper (*cursor))
        g_string_append_c (key, '-');
      g_string_append_c (key, g_ascii_tolower (*cursor));
    }

  return g_string_free (key, FALSE);
}

static gboolean
matches_any_key (const char *member, const char *const *keys)
{
  while (*keys != NULL && !instances_is_member_name (member, *keys))
    keys++;

  return *keys != NULL;
}

/* Prints the properties named in @keys, or all if @keys is NULL, and returns whether any matched. The keys of the other
 * properties are appended to @known, which may be NULL. */
static gboolean
print_properties (Request *request, Object *object, const char *const *keys, gboolean values_only, GPtrArray *known)
{
  g_autoptr (GVariantBuilder) selected = g_variant_builder_new (G_VARIANT_TYPE_VARDICT);
  gboolean has_match = FALSE;
  GVariantIter iterator;
  const char *member;
  GVariant *value;

  g_variant_iter_init (&iterator, object->values);
  while (g_variant_iter_loop (&iterator, "{&sv}", &member, &value))
    {
      g_autofree char *key = convert_to_key (member);
      g_autofree char *text = values_format (object->values, member);
      g_autofree char *printable = escape_for_terminal (text);

      if (keys != NULL && !matches_any_key (member, keys))
        {
          if (known != NULL)
            g_ptr_array_add (known, g_steal_pointer (&key));
          continue;
        }

      has_match = TRUE;
      g_variant_builder_add (selected, "{sv}", member, value);
      if (!request->as_json)
        printf ("%s%s%s\n", values_only ? "" : key, values_only ? "" : " = ", printable);
    }

  if (request->as_json && has_match)
    print_json (g_variant_builder_end (selected));
  return has_match;
}

ExitStatus
ctl_get (Request *request)
{
  const char *const *keys = request->arguments[1] != NULL ? (const char *const *) request->arguments + 1 : NULL;
  g_autoptr (GPtrArray) known = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  g_autoptr (GError) error = NULL;
  g_auto (Object) object = { NULL };

  if (fetch_object (request, request->arguments[0], &object, &error)
      && (print_properties (request, &object, keys, keys != NULL, known)
          || set_unknown_name_error ("key", request->arguments[1], known, &error)))
    return EXIT_CLEAN;

  return print_gerror (error);
}

/* Calls @method on the object @name, and then prints the new values of @keys. */
static ExitStatus
call_and_print (Request *request, const char *name, const char *method, GVariant *arguments, const char *const *keys)
{
  g_autoptr (GVariant) owned_arguments = arguments != NULL ? g_variant_ref_sink (arguments) : NULL;
  g_autoptr (GError) error = NULL;
  g_auto (Object) object = { NULL };
  g_autoptr (GVariant) reply =
      fetch_object (request, name, &object, &error)
          ? instance_call (request->instance, object.path, object.interface, method, owned_arguments, &error)
          : NULL;

  if (reply == NULL)
    return print_gerror (error);

  /* Ignore errors: if the change shortened a shutdown timeout, the instance may have exited already. */
  if (fetch_object (request, name, &object, NULL))
    print_properties (request, &object, keys, FALSE, NULL);
  return EXIT_CLEAN;
}

ExitStatus
ctl_set (Request *request)
{
  g_autoptr (GVariantBuilder) changes = g_variant_builder_new (G_VARIANT_TYPE_VARDICT);

  /* Splits each KEY=VALUE in place, which leaves only the keys in request->arguments. */
  for (char **argument = request->arguments + 1; *argument != NULL; argument++)
    {
      char *separator = strchr (*argument, '=');

      if (separator == NULL)
        return print_error (EXIT_BAD_INPUT, "Usage: drover ctl INSTANCE set OBJECT KEY=VALUE…");

      *separator = '\0';
      g_variant_builder_add (changes, "{sv}", *argument, g_variant_new_string (separator + 1));
    }

  return call_and_print (request, request->arguments[0], "Configure", g_variant_new ("(a{sv})", changes),
                         (const char *const *) request->arguments + 1);
}

ExitStatus
ctl_route (Request *request)
{
  const char *action = request->arguments[0];
  gboolean drains = g_str_equal (action, "stop") || g_str_equal (action, "suspend");
  gboolean starts = g_str_equal (action, "start") || g_str_equal (action, "resume");
  g_autofree char *name = g_strconcat ("route/", request->arguments[1], NULL);
  g_autofree char *method = instances_to_member_name (action);

  if (!drains && (!starts || request->timeout >= 0))
    return print_error (EXIT_BAD_INPUT, "Usage: drover ctl INSTANCE route start|resume ID\n"
                                        "       drover ctl INSTANCE route stop|suspend ID [--timeout TIME]");

  return call_and_print (request, name, method, drains ? g_variant_new ("(x)", request->timeout) : NULL,
                         (const char *[]){ "status", NULL });
}
