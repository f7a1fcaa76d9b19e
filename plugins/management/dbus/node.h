/* The exported D-Bus objects. Nothing is cached: each request builds the nodes that it needs from the current state. */

#pragma once

#include "session.h"

typedef struct _Node Node;

/* A read-only D-Bus property that has no GObject property behind it. */
typedef struct
{
  const char *name;
  const char *type; /* D-Bus signature */
  GVariant *(*compute) (Node *node);
  gboolean needs_main_context;
} ComputedProperty;

/* One D-Bus property: either `computed`, or the GObject `property` of `owner`. */
typedef struct
{
  char *name;
  const char *type; /* D-Bus signature */
  const ComputedProperty *computed;
  GObject *owner;
  GParamSpec *property;
  gboolean is_writable;
  gboolean needs_main_context; /* it may be accessed only in the context's main context */
  GVariant *value;             /* NULL until it is read, or if reading timed out */
} Attribute;

/* A class of objects that share one interface. */
typedef struct
{
  const char *path; /* of the singleton, or the parent path of the objects */
  const char *interface;
  const char *members; /* introspection XML for its methods and signals */
  GPtrArray *(*list) (Session *session);
  void (*add_attributes) (Node *node);
} NodeKind;

struct _Node
{
  Session *session;
  const NodeKind *kind;
  GObject *subject; /* the exported object; NULL for the context */
  char *path;
  GArray *attributes;
};

/* node.c */
Node *node_new (Session *session, const NodeKind *kind, gpointer subject, const char *name);
void node_free (Node *self);
void node_add_computed_properties (Node *self, const ComputedProperty *properties);
void node_add_property (Node *self, gpointer owner, GParamSpec *property);
void node_add_properties (Node *self, gpointer owner);
Attribute *node_find_attribute (Node *self, const char *name, GError **error);
GDBusInterfaceInfo *node_introspect (Node *self);
GVariant *node_get_values (Node *self);
gboolean node_needs_main_context (Node *self);
void nodes_read (Node **nodes, guint count);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Node, node_free)

/* attribute.c */
gboolean attribute_init (Attribute *self, GObject *owner, GParamSpec *property);
void attribute_clear (Attribute *self);
GVariant *attribute_read (const Attribute *self, Node *node);
gboolean attribute_parse (const Attribute *self, GVariant *input, GValue *value, GError **error);
GVariant *new_string_variant (const char *text);
GVariant *new_masked_string_variant (const char *text);

/* computed-properties.c */
extern const ComputedProperty context_properties[];
extern const ComputedProperty plugin_properties[];
extern const ComputedProperty route_properties[];
extern const ComputedProperty service_properties[];
extern const ComputedProperty shutdown_aware_properties[];

/* tree.c */
extern const NodeKind tree_kinds[];
GPtrArray *tree_list_nodes (Session *session, const char *path);
Node *tree_find_node (Session *session, const char *path);
GVariant *tree_read (Session *session);

/* configure.c */
gboolean node_configure (Node *self, GVariant *settings, GError **error);

/* methods.c */
void node_call (Node *self, const char *method, GVariant *arguments, GDBusMethodInvocation *invocation);
