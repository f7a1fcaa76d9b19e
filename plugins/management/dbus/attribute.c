/* Converts between GObject properties and D-Bus values. */

#include "node.h"

/* Returns the D-Bus signature for @type, or NULL if properties of that type are not exported. */
static const char *
get_signature (GType type)
{
  switch (G_TYPE_FUNDAMENTAL (type))
    {
    case G_TYPE_BOOLEAN:
      return "b";
    case G_TYPE_INT:
      return "i";
    case G_TYPE_UINT:
      return "u";
    case G_TYPE_LONG:
    case G_TYPE_INT64:
      return "x";
    case G_TYPE_ULONG:
    case G_TYPE_UINT64:
      return "t";
    case G_TYPE_FLOAT:
    case G_TYPE_DOUBLE:
      return "d";
    case G_TYPE_STRING:
    case G_TYPE_ENUM:
      return "s";
    default:
      return NULL;
    }
}

/* Only the properties that the library's own types declare are known to be thread-safe; those of a subclass are not. */
static gboolean
is_thread_safe (GParamSpec *property)
{
  GType owner = property->owner_type;

  return owner == DROVER_TYPE_EXECUTOR || owner == DROVER_TYPE_THREAD_POOL_PROFILE || owner == DROVER_TYPE_ROUTE
         || owner == DROVER_TYPE_EXECUTOR_MANAGER || owner == DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY;
}

/* Returns FALSE if @property cannot be exported: it is unreadable, or its type is unsupported. */
gboolean
attribute_init (Attribute *self, GObject *owner, GParamSpec *property)
{
  const char *type = get_signature (property->value_type);

  if (type == NULL || !(property->flags & G_PARAM_READABLE))
    return FALSE;

  *self = (Attribute){ instances_to_member_name (property->name), type, NULL, g_object_ref (owner), property };
  self->is_writable = (property->flags & (G_PARAM_WRITABLE | G_PARAM_CONSTRUCT_ONLY)) == G_PARAM_WRITABLE;
  self->needs_main_context = !is_thread_safe (property);
  return TRUE;
}

void
attribute_clear (Attribute *self)
{
  g_free (self->name);
  g_clear_object (&self->owner);
  g_clear_pointer (&self->value, g_variant_unref);
}

GVariant *
new_string_variant (const char *text)
{
  return g_variant_new_take_string (g_utf8_make_valid (text != NULL ? text : "", -1));
}

GVariant *
new_masked_string_variant (const char *text)
{
  g_autofree char *masked = drover_uri_mask (text != NULL ? text : "");

  return new_string_variant (masked);
}

/* Masks all of @text if a URI parameter with the name of @property would be masked, else only its embedded secrets. */
static GVariant *
format_string_property (GParamSpec *property, const char *text)
{
  g_autofree char *parameter = g_strconcat ("?", property->name, "=", NULL);
  g_autofree char *masked = drover_uri_mask (parameter);

  if (!g_str_equal (masked, parameter))
    return new_string_variant (text != NULL && *text != '\0' ? masked + strlen (parameter) : "");

  /* An id contains no secret, and masking could make two ids equal. */
  return g_str_equal (property->name, "id") ? new_string_variant (text) : new_masked_string_variant (text);
}

/* Reads the attribute's current value. Returns a non-floating reference. */
GVariant *
attribute_read (const Attribute *self, Node *node)
{
  g_auto (GValue) value = G_VALUE_INIT;

  if (self->computed != NULL)
    return g_variant_ref_sink (self->computed->compute (node));

  /* g_object_get_property () converts a long or a float to the 64-bit type that `value` is initialized with. */
  if (strchr ("xtd", *self->type) != NULL)
    g_value_init (&value, *self->type == 'x' ? G_TYPE_INT64 : *self->type == 't' ? G_TYPE_UINT64 : G_TYPE_DOUBLE);
  g_object_get_property (self->owner, self->property->name, &value);

  if (G_VALUE_HOLDS_ENUM (&value))
    {
      GEnumValue *enum_value =
          g_enum_get_value (G_PARAM_SPEC_ENUM (self->property)->enum_class, g_value_get_enum (&value));

      return g_variant_ref_sink (new_string_variant (enum_value != NULL ? enum_value->value_nick : NULL));
    }

  return G_VALUE_HOLDS_STRING (&value)
             ? g_variant_ref_sink (format_string_property (self->property, g_value_get_string (&value)))
             : g_dbus_gvalue_to_gvariant (&value, G_VARIANT_TYPE (self->type));
}

/* Parses @input into @value. Input of any type is converted to text, so that it is validated as in an option file. */
gboolean
attribute_parse (const Attribute *self, GVariant *input, GValue *value, GError **error)
{
  g_autofree char *text = g_variant_is_of_type (input, G_VARIANT_TYPE_STRING) ? g_variant_dup_string (input, NULL)
                                                                              : g_variant_print (input, FALSE);

  if (!self->is_writable)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "property %s is read-only",
                 self->property != NULL ? self->property->name : self->name);
  else if (drover_parse_property (text, self->property, value, error))
    return TRUE;
  else
    g_prefix_error (error, "%s: ", self->property->name);

  return FALSE;
}
