#include "config/text-private.h"
#include "context-private.h"
#include "loader/load-session-private.h"
#include "route/compiler/step-private.h"
#include "route/engine/engine-routes-private.h"

#include <drover/config/drover-uri.h>
#include <drover/context/drover-route-builder.h>

/**
 * DroverRouteBuilder:
 *
 * Builds one route from code, as the same tree of nodes that a route file is parsed into. Steps and options have their
 * YAML names, and values may contain `{{placeholders}}`.
 *
 * Nothing is validated until drover_context_add_route(). Its errors have the form `route from URI:CALL:1: DESCRIPTION`,
 * where CALL numbers the calls on the builder, and drover_route_builder_new() is call 1. Not thread-safe.
 *
 * Since: 0.1
 */
struct _DroverRouteBuilder
{
  GObject parent_instance;
  DroverNode *model;
  GPtrArray *open_blocks; /* the maps that steps are added to, outermost first; `model` owns them */
  DroverNode *option_map; /* the map that options are added to */
  GHashTable *processors; /* name → DroverProcessor */
  guint call_count;       /* the line number of new nodes */
  GError *errors;
  gboolean is_added;
};

G_DEFINE_FINAL_TYPE (DroverRouteBuilder, drover_route_builder, G_TYPE_OBJECT)

/* A block of steps that is written as an option of its enclosing step. */
typedef struct
{
  const char *name;
  gboolean is_repeatable;
} Clause;

static const Clause clauses[] = { { "when", TRUE }, { "otherwise" }, { "doCatch", TRUE }, { "doFinally" } };

static void
drover_route_builder_finalize (GObject *object)
{
  DroverRouteBuilder *self = DROVER_ROUTE_BUILDER (object);

  g_clear_pointer (&self->model, drover_node_unref);
  g_ptr_array_unref (self->open_blocks);
  g_hash_table_unref (self->processors);
  g_clear_error (&self->errors);

  G_OBJECT_CLASS (drover_route_builder_parent_class)->finalize (object);
}

static void
drover_route_builder_class_init (DroverRouteBuilderClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_route_builder_finalize;
}

static void
drover_route_builder_init (DroverRouteBuilder *self)
{
  self->open_blocks = g_ptr_array_new ();
  self->processors = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
}

static DroverNode *
create_node (DroverRouteBuilder *self, DroverNodeKind kind, const char *text)
{
  return drover_node_new (kind, text, self->model, self->call_count, 1);
}

/* Creates a node and appends it to @parent, which owns it. @key is NULL if @parent is a list. */
static DroverNode *
append_node (DroverRouteBuilder *self, DroverNode *parent, const char *key, DroverNodeKind kind, const char *text)
{
  DroverNode *node = create_node (self, kind, text);

  drover_node_append (parent, key != NULL ? create_node (self, DROVER_NODE_KIND_TEXT, key) : NULL, node);
  return node;
}

/* If @key holds a node of another kind, the key is added a second time, which the route compiler reports. */
static DroverNode *
ensure_child (DroverRouteBuilder *self, DroverNode *map, const char *key, DroverNodeKind kind)
{
  DroverNode *node = drover_node_lookup (map, key);

  return node != NULL && node->kind == kind ? node : append_node (self, map, key, kind, NULL);
}

static void
record_error (DroverRouteBuilder *self, const char *message)
{
  g_autoptr (DroverNode) location = create_node (self, DROVER_NODE_KIND_EMPTY, NULL);

  drover_node_fail (location, &self->errors, "%s", message);
}

static DroverNode *
get_innermost_block (DroverRouteBuilder *self)
{
  return self->open_blocks->pdata[self->open_blocks->len - 1];
}

static gboolean
is_writable (DroverRouteBuilder *self)
{
  return DROVER_IS_ROUTE_BUILDER (self) && self->model != NULL && !self->is_added;
}

/**
 * drover_route_builder_new:
 * @uri: the endpoint that the route consumes
 *
 * Begins a route. Options that are set before its first step, such as `id`, apply to the route.
 *
 * Returns: (transfer full): the builder
 *
 * Since: 0.1
 */
DroverRouteBuilder *
drover_route_builder_new (const char *uri)
{
  g_return_val_if_fail (uri != NULL, NULL);

  DroverRouteBuilder *self = g_object_new (DROVER_TYPE_ROUTE_BUILDER, NULL);
  g_autofree char *masked = drover_uri_mask (uri);
  g_autofree char *origin = g_strconcat ("route from ", masked, NULL);
  g_autoptr (DroverNode) location = drover_node_new_place (origin);

  self->model = drover_node_new (DROVER_NODE_KIND_LIST, NULL, location, ++self->call_count, 1);
  self->option_map = ensure_child (self, append_node (self, self->model, NULL, DROVER_NODE_KIND_MAP, NULL), "route",
                                   DROVER_NODE_KIND_MAP);
  g_ptr_array_add (self->open_blocks, ensure_child (self, self->option_map, "from", DROVER_NODE_KIND_MAP));
  append_node (self, get_innermost_block (self), "uri", DROVER_NODE_KIND_TEXT, uri);
  return self;
}

static const DroverStepClass *
find_step_class (const char *name)
{
  const DroverStepClass *const *klass = drover_step_classes;

  while (*klass != NULL && !drover_name_equal (name, (*klass)->name))
    klass++;
  return *klass;
}

static void
add_step (DroverRouteBuilder *self, const char *name, const char *value)
{
  const DroverStepClass *klass = find_step_class (name);
  DroverNode *steps = ensure_child (self, get_innermost_block (self), "steps", DROVER_NODE_KIND_LIST);

  self->option_map =
      ensure_child (self, append_node (self, steps, NULL, DROVER_NODE_KIND_MAP, NULL), name, DROVER_NODE_KIND_MAP);
  if (value == NULL || klass == NULL)
    return;

  if (klass->flags & (DROVER_STEP_EXPRESSION | DROVER_STEP_PREDICATE))
    append_node (self, self->option_map, "simple", DROVER_NODE_KIND_TEXT, value);
  else if (klass->options != NULL && klass->options->required)
    {
      g_autofree char *primary_name = g_strndup (klass->options->names, strcspn (klass->options->names, " "));

      append_node (self, self->option_map, primary_name, DROVER_NODE_KIND_TEXT, value);
    }
  else
    {
      g_autofree char *message = g_strdup_printf ("the step \"%s\" takes no value, only options", name);

      record_error (self, message);
    }
}

/**
 * drover_route_builder_step:
 * @self: a builder
 * @name: any step that `drover inspect` lists
 * @value: (nullable): the step's expression in the simple language or, if it has none, its required option
 *
 * Adds a step. A step that has nested steps, such as `threads` or `split`, contains all steps that follow it.
 *
 * Returns: (transfer none): @self
 *
 * Since: 0.1
 */
DroverRouteBuilder *
drover_route_builder_step (DroverRouteBuilder *self, const char *name, const char *value)
{
  g_return_val_if_fail (is_writable (self), self);
  g_return_val_if_fail (name != NULL, self);

  self->call_count++;
  add_step (self, name, value);
  return self;
}

/**
 * drover_route_builder_option:
 * @self: a builder
 * @name: an option. A slash selects a nested map, as in `parameters/period`, and the suffix `[]` appends to a list.
 * @value: its value, as it would be written in a file
 *
 * Sets an option of the step or clause that was last added, opened or closed.
 *
 * Returns: (transfer none): @self
 *
 * Since: 0.1
 */
DroverRouteBuilder *
drover_route_builder_option (DroverRouteBuilder *self, const char *name, const char *value)
{
  g_return_val_if_fail (is_writable (self), self);
  g_return_val_if_fail (name != NULL, self);
  g_return_val_if_fail (*name != '\0', self);
  g_return_val_if_fail (value != NULL, self);

  gboolean is_list_item = g_str_has_suffix (name, "[]") && name[0] != '[';
  g_autofree char *path = g_strndup (name, strlen (name) - (is_list_item ? strlen ("[]") : 0));
  g_auto (GStrv) keys = g_strsplit (path, "/", DROVER_NODE_MAX_DEPTH);
  DroverNode *map = self->option_map;
  char **key = keys;

  self->call_count++;
  for (; key[1] != NULL; key++)
    map = ensure_child (self, map, *key, DROVER_NODE_KIND_MAP);

  if (is_list_item)
    append_node (self, ensure_child (self, map, *key, DROVER_NODE_KIND_LIST), NULL, DROVER_NODE_KIND_TEXT, value);
  else
    append_node (self, map, *key, DROVER_NODE_KIND_TEXT, value);
  return self;
}

static void
add_clause (DroverRouteBuilder *self, const Clause *clause, const char *value)
{
  DroverNode *step = get_innermost_block (self);
  DroverNode *parent = clause->is_repeatable ? ensure_child (self, step, clause->name, DROVER_NODE_KIND_LIST) : step;

  self->option_map =
      append_node (self, parent, clause->is_repeatable ? NULL : clause->name, DROVER_NODE_KIND_MAP, NULL);
  if (value != NULL)
    append_node (self, self->option_map, "simple", DROVER_NODE_KIND_TEXT, value);
}

/**
 * drover_route_builder_open:
 * @self: a builder
 * @name: a step that has nested steps, or a clause of the open step: `when`, `otherwise`, `doCatch` or `doFinally`
 * @value: (nullable): as for drover_route_builder_step()
 *
 * Adds a step that contains everything added until drover_route_builder_close(), or else until the end of the route.
 *
 * Returns: (transfer none): @self
 *
 * Since: 0.1
 */
DroverRouteBuilder *
drover_route_builder_open (DroverRouteBuilder *self, const char *name, const char *value)
{
  g_return_val_if_fail (is_writable (self), self);
  g_return_val_if_fail (name != NULL, self);

  const DroverStepClass *klass = find_step_class (name);
  const Clause *clause = NULL;

  self->call_count++;
  if (self->open_blocks->len >= DROVER_NODE_MAX_DEPTH)
    {
      record_error (self, "steps are nested more than " G_STRINGIFY (DROVER_NODE_MAX_DEPTH) " deep");
      return self;
    }

  for (gsize i = 0; i < G_N_ELEMENTS (clauses); i++)
    if (drover_name_equal (name, clauses[i].name))
      clause = &clauses[i];

  if (clause != NULL)
    add_clause (self, clause, value);
  else
    add_step (self, name, value);

  /* Without a `steps` list, even an empty one, the block would contain the steps that follow it. */
  if (clause != NULL || (klass != NULL && klass->flags & DROVER_STEP_BLOCK))
    ensure_child (self, self->option_map, "steps", DROVER_NODE_KIND_LIST);
  g_ptr_array_add (self->open_blocks, self->option_map);
  return self;
}

/**
 * drover_route_builder_close:
 * @self: a builder
 *
 * Closes the innermost block that drover_route_builder_open() began.
 *
 * Returns: (transfer none): @self
 *
 * Since: 0.1
 */
DroverRouteBuilder *
drover_route_builder_close (DroverRouteBuilder *self)
{
  g_return_val_if_fail (is_writable (self), self);

  self->call_count++;
  if (self->open_blocks->len > 1)
    self->option_map = g_ptr_array_remove_index (self->open_blocks, self->open_blocks->len - 1);
  else
    record_error (self, "drover_route_builder_close() was called with no open step");
  return self;
}

/**
 * drover_route_builder_process:
 * @self: a builder
 * @processor: an application-defined step
 *
 * Adds a `process` step. The processor is registered under a generated name when the route is added.
 *
 * Returns: (transfer none): @self
 *
 * Since: 0.1
 */
DroverRouteBuilder *
drover_route_builder_process (DroverRouteBuilder *self, DroverProcessor *processor)
{
  static _Atomic int last_number;

  g_return_val_if_fail (is_writable (self), self);
  g_return_val_if_fail (DROVER_IS_PROCESSOR (processor), self);

  char *name = g_strdup_printf ("(unnamed %d)", atomic_fetch_add (&last_number, 1) + 1);

  g_hash_table_insert (self->processors, name, g_object_ref (processor));
  return drover_route_builder_step (self, "process", name);
}

/**
 * drover_route_builder_get_model:
 * @self: a builder
 *
 * Gets the tree that has been built so far.
 *
 * Returns: (transfer none): a list of one route, as a #DroverFormat would produce it
 *
 * Since: 0.1
 */
DroverNode *
drover_route_builder_get_model (DroverRouteBuilder *self)
{
  g_return_val_if_fail (DROVER_IS_ROUTE_BUILDER (self), NULL);

  return self->model;
}

/**
 * drover_context_add_route:
 * @self: a context
 * @route: the route, which cannot be modified afterwards
 * @error: one line for each error
 *
 * Validates and adds a route, as drover_context_load() does for a file. In a running context, the route starts.
 *
 * Returns: whether it was added
 *
 * Since: 0.1
 */
gboolean
drover_context_add_route (DroverContext *self, DroverRouteBuilder *route, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);
  g_return_val_if_fail (DROVER_IS_ROUTE_BUILDER (route), FALSE);
  g_return_val_if_fail (route->model != NULL, FALSE);

  GHashTableIter iterator;
  gpointer name, processor;

  if (route->errors != NULL)
    {
      g_propagate_error (error, g_error_copy (route->errors));
      return FALSE;
    }

  route->is_added = TRUE;
  g_hash_table_iter_init (&iterator, route->processors);
  while (g_hash_table_iter_next (&iterator, &name, &processor))
    drover_context_register (self, name, processor);

  g_autoptr (GPtrArray) routes = g_ptr_array_new_with_free_func (g_object_unref);
  g_auto (DroverLoadSession) session = drover_load_session_begin (self->configuration, self->loader);

  g_ptr_array_add (session.item_lists, drover_node_ref (route->model));
  drover_load_session_compile_routes (&session, self->engine, routes);
  if (session.errors == NULL && drover_engine_add_routes (self->engine, routes, &session.errors))
    return TRUE;

  g_propagate_error (error, g_steal_pointer (&session.errors));
  return FALSE;
}
