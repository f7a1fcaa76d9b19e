/* Parses D-Bus replies into property dictionaries, and reads typed values from them. */

#include "values.h"

#include "../../plugins/common/instances.h"

/* Returns the properties in @interfaces, an a{sa{sv}} that has exactly one interface. */
GVariant *
values_from_interfaces (GVariant *interfaces)
{
  GVariant *values;

  g_variant_get_child (interfaces, 0, "{s@a{sv}}", NULL, &values);
  return values;
}

static GPtrArray *
new_variant_list (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) g_variant_unref);
}

/* Parses the @reply to GetManagedObjects. */
Snapshot *
snapshot_new (GVariant *reply)
{
  g_autoptr (GVariantIter) objects = NULL;
  Snapshot *self = g_new (Snapshot, 1);
  const char *path;
  GVariant *interfaces;

  *self = (Snapshot){ NULL, new_variant_list (), new_variant_list () };
  g_variant_get (reply, "(a{oa{sa{sv}}})", &objects);
  while (g_variant_iter_loop (objects, "{&o@a{sa{sv}}}", &path, &interfaces))
    if (g_str_equal (path, CONTEXT_PATH))
      self->context = values_from_interfaces (interfaces);
    else if (g_str_has_prefix (path, POOLS_PATH))
      g_ptr_array_add (self->pools, values_from_interfaces (interfaces));
    else if (g_str_has_prefix (path, ROUTES_PATH))
      g_ptr_array_add (self->routes, values_from_interfaces (interfaces));

  return self;
}

void
snapshot_free (Snapshot *self)
{
  g_variant_unref (self->context);
  g_ptr_array_unref (self->pools);
  g_ptr_array_unref (self->routes);
  g_free (self);
}

static guint64
add_pending (GVariantBuilder *pending_counts, GPtrArray *list, const char *prefix, const char *running_property)
{
  guint64 total = 0;

  for (guint i = 0; i < list->len; i++)
    {
      GVariant *values = list->pdata[i];
      guint64 count = values_get_number (values, running_property) + values_get_number (values, "Queued");
      g_autofree char *name = g_strconcat (prefix, values_get_text (values, "Id"), NULL);

      if (count > 0)
        g_variant_builder_add (pending_counts, "{st}", name, count);
      total += count;
    }

  return total;
}

/* Returns the pending work that a shutdown waits for, as an a{st} from object name to count. Pools are listed only if
 * no route has pending work, since their tasks may be those same exchanges. */
GVariant *
snapshot_list_pending (Snapshot *self, guint64 *total)
{
  GVariantBuilder pending_counts = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a{st}"));

  *total = add_pending (&pending_counts, self->routes, "route/", "InFlight");
  if (*total == 0)
    *total = add_pending (&pending_counts, self->pools, "pool/", "Active");

  return g_variant_ref_sink (g_variant_builder_end (&pending_counts));
}

/* Returns the string property @name, or "" if it is missing. @values owns the result. */
const char *
values_get_text (GVariant *values, const char *name)
{
  const char *text = "";

  g_variant_lookup (values, name, "&s", &text);
  return text;
}

/* Returns the integer or boolean property @name, or 0 if it is missing. */
gint64
values_get_number (GVariant *values, const char *name)
{
  g_autoptr (GVariant) value = g_variant_lookup_value (values, name, NULL);
  g_auto (GValue) original = G_VALUE_INIT;
  g_auto (GValue) converted = G_VALUE_INIT;

  if (value == NULL)
    return 0;

  g_dbus_gvariant_to_gvalue (value, &original);
  g_value_transform (&original, g_value_init (&converted, G_TYPE_INT64));
  return g_value_get_int64 (&converted);
}

char *
values_format (GVariant *values, const char *name)
{
  g_autoptr (GVariant) value = g_variant_lookup_value (values, name, NULL);

  if (value == NULL)
    return g_strdup ("-");
  if (g_variant_is_of_type (value, G_VARIANT_TYPE_DOUBLE))
    return g_strdup_printf ("%g", g_variant_get_double (value));

  return g_variant_is_of_type (value, G_VARIANT_TYPE_STRING) ? g_variant_dup_string (value, NULL)
                                                             : g_variant_print (value, FALSE);
}

/* Parses the @reply to ListInFlight into one a{sv} for each exchange. */
GPtrArray *
values_parse_exchanges (GVariant *reply)
{
  g_autoptr (GVariantIter) exchanges = NULL;
  GPtrArray *list = new_variant_list ();
  const char *id, *from, *route, *node;
  gint64 elapsed, duration;

  g_variant_get (reply, "(a(ssssxx))", &exchanges);
  while (g_variant_iter_loop (exchanges, "(&s&s&s&sxx)", &id, &from, &route, &node, &elapsed, &duration))
    g_ptr_array_add (list, g_variant_ref_sink (g_variant_new_parsed (
                               "{'ExchangeId': <%s>, 'FromRouteId': <%s>, 'RouteId': <%s>, 'NodeId': <%s>,"
                               " 'Elapsed': <%x>, 'Duration': <%x>}",
                               id, from, route, node, elapsed, duration)));

  return list;
}
