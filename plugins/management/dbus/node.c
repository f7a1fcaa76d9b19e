/* One exported object: collects its attributes, describes them for introspection, and reads their values. */

#include "node.h"

#define FOR_EACH_ATTRIBUTE(entry, node)                                                                                \
  for (Attribute *entry = (Attribute *) (node)->attributes->data;                                                      \
       entry < &g_array_index ((node)->attributes, Attribute, (node)->attributes->len); entry++)

/* The node has no attributes until kind->add_attributes is called. @name is NULL for a singleton. */
Node *
node_new (Session *session, const NodeKind *kind, gpointer subject, const char *name)
{
  Node *self = g_new (Node, 1);
  g_autofree char *escaped = name != NULL ? g_dbus_escape_object_path (name) : NULL;

  *self =
      (Node){ session, kind, subject != NULL ? g_object_ref (subject) : NULL,
              g_build_path ("/", kind->path, escaped, NULL), g_array_sized_new (FALSE, FALSE, sizeof (Attribute), 1) };
  g_array_set_clear_func (self->attributes, (GDestroyNotify) attribute_clear);
  return self;
}

void
node_free (Node *self)
{
  g_clear_pointer (&self->attributes, g_array_unref);
  g_clear_object (&self->subject);
  g_free (self->path);
  g_free (self);
}

/* Takes ownership of the contents of @attribute. It is dropped if the node already has an attribute of that name. */
static void
add_attribute (Node *self, Attribute *attribute)
{
  FOR_EACH_ATTRIBUTE (entry, self)
  {
    if (g_str_equal (entry->name, attribute->name))
      {
        attribute_clear (attribute);
        return;
      }
  }

  g_array_append_vals (self->attributes, attribute, 1);
}

void
node_add_computed_properties (Node *self, const ComputedProperty *properties)
{
  for (; properties->name != NULL; properties++)
    add_attribute (self, &(Attribute){ g_strdup (properties->name), properties->type, properties,
                                       .needs_main_context = properties->needs_main_context });
}

void
node_add_property (Node *self, gpointer owner, GParamSpec *property)
{
  Attribute attribute;

  if (attribute_init (&attribute, owner, property))
    add_attribute (self, &attribute);
}

void
node_add_properties (Node *self, gpointer owner)
{
  g_autofree GParamSpec **properties = g_object_class_list_properties (G_OBJECT_GET_CLASS (owner), NULL);

  /* g_object_class_find_property () resolves an override to the property that it redirects to. */
  for (GParamSpec **entry = properties; *entry != NULL; entry++)
    node_add_property (self, owner, g_object_class_find_property (G_OBJECT_GET_CLASS (owner), (*entry)->name));
}

Attribute *
node_find_attribute (Node *self, const char *name, GError **error)
{
  g_autoptr (GPtrArray) writable_names = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  FOR_EACH_ATTRIBUTE (entry, self)
  {
    if (instances_is_member_name (entry->name, name))
      return entry;
    if (entry->is_writable)
      g_ptr_array_add (writable_names, (char *) entry->property->name);
  }

  g_autofree char *message = drover_describe_unknown ("setting", name, (const char *const *) writable_names->pdata);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, message);
  return NULL;
}

GDBusInterfaceInfo *
node_introspect (Node *self)
{
  g_autoptr (GString) xml = g_string_new (NULL);

  g_string_printf (xml, "<node><interface name='%s'>%s", self->kind->interface, self->kind->members);
  g_string_append (xml, "<method name='Configure'><arg name='changes' type='a{sv}'/></method>");

  /* A GObject property name contains no character that needs escaping in XML. */
  FOR_EACH_ATTRIBUTE (entry, self)
  {
    g_string_append_printf (xml, "<property name='%s' type='%s' access='%s'/>", entry->name, entry->type,
                            entry->is_writable ? "readwrite" : "read");
  }
  g_string_append (xml, "</interface></node>");

  g_autoptr (GDBusNodeInfo) info = g_dbus_node_info_new_for_xml (xml->str, NULL);

  return g_dbus_interface_info_ref (info->interfaces[0]);
}

/* Returns a floating a{sv} of the attributes that have been read. */
GVariant *
node_get_values (Node *self)
{
  GVariantBuilder values = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE_VARDICT);

  FOR_EACH_ATTRIBUTE (entry, self)
  {
    if (entry->value != NULL)
      g_variant_builder_add_value (
          &values, g_variant_new_dict_entry (g_variant_new_string (entry->name), g_variant_new_variant (entry->value)));
  }

  return g_variant_builder_end (&values);
}

gboolean
node_needs_main_context (Node *self)
{
  FOR_EACH_ATTRIBUTE (entry, self)
  {
    if (entry->needs_main_context)
      return TRUE;
  }

  return FALSE;
}

typedef struct
{
  Node **nodes;
  guint count;
  gboolean needs_main_context;
} ReadBatch;

/* Reads the attributes whose `needs_main_context` equals that of @data, a ReadBatch. */
static void
read_attributes (gpointer data)
{
  ReadBatch *batch = data;

  for (guint i = 0; i < batch->count; i++)
    FOR_EACH_ATTRIBUTE (entry, batch->nodes[i])
    {
      if (entry->needs_main_context == batch->needs_main_context)
        entry->value = attribute_read (entry, batch->nodes[i]);
    }
}

/* Reads every attribute of @nodes. Those that need the main context stay unread if it does not respond within
 * MAIN_CONTEXT_READ_TIMEOUT. node_needs_main_context () must be the same for all of @nodes. */
void
nodes_read (Node **nodes, guint count)
{
  ReadBatch batch = { nodes, count };

  read_attributes (&batch);
  batch.needs_main_context = TRUE;
  if (count > 0 && node_needs_main_context (nodes[0]))
    main_context_call_run (nodes[0]->session, MAIN_CONTEXT_READ_TIMEOUT, read_attributes, &batch, NULL);
}
