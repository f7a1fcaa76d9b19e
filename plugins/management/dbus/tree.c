/* Defines the object tree: which objects are exported, and the attributes and methods of each kind. */

#include "node.h"

enum
{
  KIND_CONTEXT,
  KIND_SHUTDOWN,
  KIND_POOL,
  KIND_FACTORY,
  KIND_ROUTE,
};

static DroverExecutorManager *
get_manager (Session *session)
{
  return drover_context_get_executor_manager (session->context);
}

static GPtrArray *
new_node_list (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) node_free);
}

static GPtrArray *
list_context (Session *session)
{
  GPtrArray *nodes = new_node_list ();

  g_ptr_array_add (nodes, node_new (session, &tree_kinds[KIND_CONTEXT], NULL, NULL));
  return nodes;
}

static GPtrArray *
list_shutdown (Session *session)
{
  g_autoptr (GObject) strategy = session_dup_strategy (session);
  GPtrArray *nodes = new_node_list ();

  g_ptr_array_add (nodes, node_new (session, &tree_kinds[KIND_SHUTDOWN], strategy, NULL));
  return nodes;
}

static GPtrArray *
list_pools (Session *session)
{
  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (get_manager (session));
  GPtrArray *nodes = new_node_list ();

  for (guint i = 0; i < pools->len; i++)
    g_ptr_array_add (
        nodes, node_new (session, &tree_kinds[KIND_POOL], pools->pdata[i], drover_executor_get_id (pools->pdata[i])));
  return nodes;
}

/* Lists only the factories that have a pool, so that listing never loads a plugin. */
static GPtrArray *
list_factories (Session *session)
{
  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (get_manager (session));
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  GPtrArray *nodes = new_node_list ();

  for (guint i = 0; i < pools->len; i++)
    {
      const char *name = drover_executor_get_factory_name (pools->pdata[i]);

      if (g_hash_table_add (seen, (char *) name))
        g_ptr_array_add (nodes,
                         node_new (session, &tree_kinds[KIND_FACTORY],
                                   drover_executor_manager_get_factory (get_manager (session), name, NULL), name));
    }

  return nodes;
}

static GPtrArray *
list_routes (Session *session)
{
  g_autoptr (GPtrArray) services = drover_controller_list (drover_context_get_controller (session->context));
  GPtrArray *nodes = new_node_list ();

  for (guint i = 0; i < services->len; i++)
    g_ptr_array_add (nodes, node_new (session, &tree_kinds[KIND_ROUTE], services->pdata[i],
                                      drover_service_get_name (services->pdata[i])));
  return nodes;
}

static void
add_context_attributes (Node *node)
{
  DroverExecutorManager *manager = get_manager (node->session);

  node_add_computed_properties (node, context_properties);
  node_add_property (node, manager,
                     g_object_class_find_property (G_OBJECT_GET_CLASS (manager), "shutdown-await-termination"));
}

static void
add_plugin_attributes (Node *node)
{
  node_add_computed_properties (node, plugin_properties);
  node_add_properties (node, node->subject);
}

static void
add_pool_attributes (Node *node)
{
  g_autoptr (DroverThreadPoolProfile) profile = drover_executor_dup_profile (DROVER_EXECUTOR (node->subject));

  node_add_properties (node, node->subject);
  node_add_properties (node, profile);

  /* These selected the pool's implementation, so they cannot change after its creation. */
  node_find_attribute (node, "factory", NULL)->is_writable = FALSE;
  node_find_attribute (node, "daemon", NULL)->is_writable = FALSE;
}

static void
add_route_attributes (Node *node)
{
  if (!DROVER_IS_ROUTE (node->subject))
    node_add_computed_properties (node, service_properties);
  if (!DROVER_IS_ROUTE (node->subject) && DROVER_IS_SHUTDOWN_AWARE (node->subject))
    node_add_computed_properties (node, shutdown_aware_properties);
  node_add_properties (node, node->subject);
  if (DROVER_IS_ROUTE (node->subject))
    node_add_computed_properties (node, route_properties);
}

const NodeKind tree_kinds[] = {
  [KIND_CONTEXT] = { CONTEXT_PATH, CONTEXT_INTERFACE,
                     "<method name='ListInFlight'>"
                     "<arg name='most' type='u'/><arg name='exchanges' type='a(ssssxx)' direction='out'/></method>"
                     "<method name='ListTasks'><arg name='tasks' type='aa{sv}' direction='out'/></method>"
                     "<method name='Reload'><arg name='summary' type='s' direction='out'/></method>"
                     "<method name='RestoreMessages'/>"
                     "<method name='Stop'/>"
                     "<method name='ForceStop'/>"
                     "<signal name='Stopped'><arg name='forced' type='b'/><arg name='abandoned' type='u'/>"
                     "<arg name='milliseconds' type='x'/></signal>",
                     list_context, add_context_attributes },
  [KIND_SHUTDOWN] = { SHUTDOWN_PATH, SHUTDOWN_INTERFACE, "", list_shutdown, add_plugin_attributes },
  [KIND_POOL] = { POOLS_PATH, POOL_INTERFACE, "", list_pools, add_pool_attributes },
  [KIND_FACTORY] = { FACTORIES_PATH, FACTORY_INTERFACE, "", list_factories, add_plugin_attributes },
  [KIND_ROUTE] = { ROUTES_PATH, ROUTE_INTERFACE,
                   "<method name='Start'/>"
                   "<method name='Resume'/>"
                   "<method name='Suspend'><arg name='milliseconds' type='x'/></method>"
                   "<method name='Stop'><arg name='milliseconds' type='x'/></method>",
                   list_routes, add_route_attributes },
  { NULL },
};

/* Returns the nodes, without attributes, of the kind whose `path` is a prefix of @path. */
GPtrArray *
tree_list_nodes (Session *session, const char *path)
{
  for (const NodeKind *kind = tree_kinds; kind->path != NULL; kind++)
    if (g_str_has_prefix (path, kind->path))
      return kind->list (session);

  return new_node_list ();
}

Node *
tree_find_node (Session *session, const char *path)
{
  g_autoptr (GPtrArray) nodes = tree_list_nodes (session, path);

  for (guint i = 0; i < nodes->len; i++)
    if (g_str_equal (((Node *) nodes->pdata[i])->path, path))
      {
        Node *node = g_ptr_array_steal_index_fast (nodes, i);

        node->kind->add_attributes (node);
        return node;
      }

  return NULL;
}

/* Returns the node's entry for GetManagedObjects as a non-floating reference, and frees its attributes. The entry is
 * serialized immediately, since a tree of small GVariants uses twenty times the memory. */
static GVariant *
serialize_node (Node *node)
{
  GVariant *interface = g_variant_new ("{s@a{sv}}", node->kind->interface, node_get_values (node));
  GVariant *entry = g_variant_new ("{o@a{sa{sv}}}", node->path, g_variant_new_array (NULL, &interface, 1));

  g_variant_get_data (g_variant_ref_sink (entry));
  g_clear_pointer (&node->attributes, g_array_unref);
  return entry;
}

/* Returns the reply to GetManagedObjects as a non-floating reference. All nodes that need the main context are read in
 * one main-context call. */
GVariant *
tree_read (Session *session)
{
  g_autoptr (GPtrArray) nodes = new_node_list ();
  g_autoptr (GPtrArray) main_context_nodes = g_ptr_array_new ();
  g_autoptr (GPtrArray) entries = g_ptr_array_new_with_free_func ((GDestroyNotify) g_variant_unref);

  for (const NodeKind *kind = tree_kinds; kind->path != NULL; kind++)
    g_ptr_array_extend_and_steal (nodes, kind->list (session));

  for (guint i = 0; i < nodes->len; i++)
    {
      Node *node = nodes->pdata[i];

      node->kind->add_attributes (node);
      if (node_needs_main_context (node))
        g_ptr_array_add (main_context_nodes, node);
      else
        nodes_read (&node, 1);
      g_ptr_array_add (entries, node_needs_main_context (node) ? NULL : serialize_node (node));
    }

  nodes_read ((Node **) main_context_nodes->pdata, main_context_nodes->len);
  for (guint i = 0; i < nodes->len; i++)
    if (entries->pdata[i] == NULL)
      entries->pdata[i] = serialize_node (nodes->pdata[i]);

  return g_variant_ref_sink (g_variant_new_array (NULL, (GVariant **) entries->pdata, entries->len));
}
