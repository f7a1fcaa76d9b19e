/* The parsed configuration tree, and error reporting at a node's source location. */

#include "node-private.h"
#include "text-private.h"

#include <drover/base/drover-error.h>
#include <string.h>

/* Once the accumulated message is longer than this, further errors are dropped. */
constexpr gsize MAX_MESSAGE_BYTES = 16384;
constexpr gsize MAX_LINE_BYTES = 2048;

/**
 * DroverNode:
 *
 * An element of a route or option file, with its source location. Every format is parsed into nodes, so that all
 * share the same validation and error messages.
 *
 * A tree is immutable once its parser has returned it, and any thread may then read it. Reference counting is atomic.
 *
 * Since: 0.1
 */
G_DEFINE_BOXED_TYPE (DroverNode, drover_node, drover_node_ref, drover_node_unref)

/**
 * drover_node_new_place:
 * @origin: a file name, or a description of another source
 *
 * Returns: (transfer full): an empty node whose location is @origin, without a line or column
 *
 * Since: 0.1
 */
DroverNode *
drover_node_new_place (const char *origin)
{
  DroverNode *self = g_atomic_rc_box_new0 (DroverNode);

  self->origin = g_ref_string_new (origin);
  return self;
}

/**
 * drover_node_new:
 * @kind: the kind of node
 * @text: (nullable): the text for %DROVER_NODE_KIND_TEXT, and %NULL for any other @kind
 * @origin_node: any node from the same source, whose origin the new node shares
 * @line: the line number, starting at 1
 * @column: the column number, starting at 1
 *
 * Returns: (transfer full): the node
 *
 * Since: 0.1
 */
DroverNode *
drover_node_new (DroverNodeKind kind, const char *text, DroverNode *origin_node, guint line, guint column)
{
  g_return_val_if_fail (origin_node != NULL, NULL);
  g_return_val_if_fail ((text != NULL) == (kind == DROVER_NODE_KIND_TEXT), NULL);

  DroverNode *self = g_atomic_rc_box_new0 (DroverNode);

  *self = (DroverNode){ kind, line, column, g_ref_string_acquire (origin_node->origin), g_strdup (text) };
  if (kind == DROVER_NODE_KIND_MAP)
    self->keys = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref);
  if (kind == DROVER_NODE_KIND_MAP || kind == DROVER_NODE_KIND_LIST)
    self->values = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref);

  return self;
}

/* Creates a node with the same origin, line and column as @location. */
DroverNode *
drover_node_new_at (DroverNode *location, DroverNodeKind kind, const char *text)
{
  return drover_node_new (kind, text, location, location->line, location->column);
}

/**
 * drover_node_ref:
 * @self: a node
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverNode *
drover_node_ref (DroverNode *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_node (gpointer data)
{
  DroverNode *self = data;

  g_ref_string_release (self->origin);
  g_free (self->text);
  g_clear_pointer (&self->keys, g_ptr_array_unref);
  g_clear_pointer (&self->values, g_ptr_array_unref);
}

/**
 * drover_node_unref:
 * @self: (transfer full): a node
 *
 * Releases a reference. Thread-safe.
 *
 * Since: 0.1
 */
void
drover_node_unref (DroverNode *self)
{
  g_atomic_rc_box_release_full (self, clear_node);
}

/**
 * drover_node_append:
 * @self: a list or a map
 * @key: (transfer full) (nullable): a text node for a map, %NULL for a list
 * @value: (transfer full): the node to add
 *
 * Appends a child. Only the thread that is building the tree may call this.
 *
 * Since: 0.1
 */
void
drover_node_append (DroverNode *self, DroverNode *key, DroverNode *value)
{
  g_return_if_fail (self->values != NULL);
  g_return_if_fail ((key != NULL && key->text != NULL) == (self->keys != NULL));

  if (key != NULL)
    g_ptr_array_add (self->keys, key);
  g_ptr_array_add (self->values, value);
}

/**
 * drover_node_get_kind:
 * @self: a node
 *
 * Returns: the kind of node
 *
 * Since: 0.1
 */
DroverNodeKind
drover_node_get_kind (DroverNode *self)
{
  return self->kind;
}

/**
 * drover_node_get_text:
 * @self: a node
 *
 * Returns: (nullable): the text, or %NULL unless the kind is %DROVER_NODE_KIND_TEXT
 *
 * Since: 0.1
 */
const char *
drover_node_get_text (DroverNode *self)
{
  return self->text;
}

/**
 * drover_node_get_length:
 * @self: a node
 *
 * Returns: the number of direct children
 *
 * Since: 0.1
 */
guint
drover_node_get_length (DroverNode *self)
{
  return self->values != NULL ? self->values->len : 0;
}

/**
 * drover_node_get_key:
 * @self: a map
 * @index: an index below drover_node_get_length()
 *
 * Returns: (transfer none): the key at @index
 *
 * Since: 0.1
 */
DroverNode *
drover_node_get_key (DroverNode *self, guint index)
{
  return self->keys->pdata[index];
}

/**
 * drover_node_get_value:
 * @self: a list or a map
 * @index: an index below drover_node_get_length()
 *
 * Returns: (transfer none): the child at @index
 *
 * Since: 0.1
 */
DroverNode *
drover_node_get_value (DroverNode *self, guint index)
{
  return self->values->pdata[index];
}

/* Returns the value of the first key that matches @name according to drover_name_equal (), or NULL. */
DroverNode *
drover_node_lookup (DroverNode *self, const char *name)
{
  for (guint i = 0; self->keys != NULL && i < self->keys->len; i++)
    if (drover_name_equal (drover_node_get_key (self, i)->text, name))
      return drover_node_get_value (self, i);

  return NULL;
}

static void
add_to_digest (DroverNode *self, GChecksum *digest)
{
  guint header[] = { self->kind, drover_node_get_length (self) };

  g_checksum_update (digest, (const guchar *) header, sizeof header);
  if (self->text != NULL)
    g_checksum_update (digest, (const guchar *) self->text, (gssize) strlen (self->text) + 1);

  for (guint i = 0; i < drover_node_get_length (self); i++)
    {
      if (self->keys != NULL)
        add_to_digest (drover_node_get_key (self, i), digest);
      add_to_digest (drover_node_get_value (self, i), digest);
    }
}

/* Returns a hash of the tree's content. Source locations do not affect it. */
char *
drover_node_compute_digest (DroverNode *self)
{
  g_autoptr (GChecksum) digest = g_checksum_new (G_CHECKSUM_SHA256);

  add_to_digest (self, digest);
  return g_strdup (g_checksum_get_string (digest));
}

/**
 * drover_node_fail: (skip)
 * @self: the invalid node
 * @error: return location for an error. If it is already set, a line is appended to its message, so that one pass can
 *   report every error in a file.
 * @format: a printf() format
 * @...: its arguments
 *
 * Reports a %DROVER_ERROR_INVALID with the message `FILE:LINE:COLUMN: DESCRIPTION`.
 *
 * Returns: %FALSE
 *
 * Since: 0.1
 */
gboolean
drover_node_fail (DroverNode *self, GError **error, const char *format, ...)
{
  va_list arguments;

  if (!drover_errors_can_append (error))
    return FALSE;

  va_start (arguments, format);
  g_autofree char *description = g_strdelimit (g_strdup_vprintf (format, arguments), "\r\n\033", ' ');
  va_end (arguments);

  if (strlen (description) > MAX_LINE_BYTES)
    memcpy (g_utf8_find_prev_char (description, description + MAX_LINE_BYTES - strlen ("…")) ?: description, "…",
            sizeof "…");

  g_autoptr (GError) previous = g_steal_pointer (error);
  g_autofree char *position = self->line > 0 ? g_strdup_printf (":%u:%u", self->line, self->column) : g_strdup ("");

  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "%s%s%s%s: %s", previous != NULL ? previous->message : "",
               previous != NULL ? "\n" : "", self->origin, position, description);
  if (previous != NULL && !drover_errors_can_append (error))
    {
      g_autofree char *message = (*error)->message;

      (*error)->message = g_strconcat (message, "\nToo many errors; no more are listed.", NULL);
    }
  return FALSE;
}

/* Appends @cause, which has no location, to @errors at the location of @self. Frees @cause and returns FALSE. */
gboolean
drover_node_add_error (DroverNode *self, GError **errors, GError *cause)
{
  drover_node_fail (self, errors, "%s", cause->message);
  g_error_free (cause);
  return FALSE;
}

/* Reports that @name is not a valid @kind, with suggestions from @valid_names. Returns FALSE. */
gboolean
drover_node_fail_unknown (DroverNode *self, GError **errors, const char *kind, const char *name, GPtrArray *valid_names)
{
  if (!drover_errors_can_append (errors))
    return FALSE;

  g_ptr_array_add (valid_names, NULL);

  g_autofree char *message = drover_describe_unknown (kind, name, (const char *const *) valid_names->pdata);

  g_ptr_array_remove_index (valid_names, valid_names->len - 1);
  return drover_node_fail (self, errors, "%s", message);
}

/* Returns whether another error would be appended to @errors. If not, the caller can skip formatting it. */
gboolean
drover_errors_can_append (GError **errors)
{
  return errors != NULL && (*errors == NULL || strlen ((*errors)->message) <= MAX_MESSAGE_BYTES);
}

/* Appends @value to @map under @key. Takes ownership of @value. */
void
drover_node_append_entry (DroverNode *map, const char *key, DroverNode *value)
{
  drover_node_append (map, drover_node_new_at (value, DROVER_NODE_KIND_TEXT, key), value);
}
