/* The YAML route format: converts libyaml's events to a tree of DroverNode. */

#include <drover/drover.h>
#include <yaml.h>

/* These two limits count every alias as fully expanded, because later passes traverse it that way. */
#define MAX_NODES 4000000
constexpr gsize MAX_TEXT_BYTES = 64 << 20;

constexpr gssize MAX_DIAGNOSED_LINE_BYTES = 1000;

#define DROVER_TYPE_YAML_FORMAT (drover_yaml_format_get_type ())
G_DECLARE_FINAL_TYPE (DroverYamlFormat, drover_yaml_format, DROVER, YAML_FORMAT, GObject)

struct _DroverYamlFormat
{
  GObject parent_instance;
};

/* An anchored node, and what each alias to it adds to the totals. */
typedef struct
{
  DroverNode *node;
  gsize node_count;
  gsize text_bytes;
  guint height;
} Anchor;

typedef struct
{
  yaml_parser_t parser;
  yaml_event_t event;
  GBytes *content;
  DroverNode *origin;  /* gives the new nodes their file name */
  GHashTable *anchors; /* name → Anchor */
  gsize node_count;
  gsize text_bytes;
  guint max_depth; /* the greatest depth reached inside the node that is being read */
  GError **error;
} YamlReader;

static void
anchor_free (gpointer data)
{
  drover_node_unref (((Anchor *) data)->node);
  g_free (data);
}

static DroverNode *
create_node (YamlReader *reader, DroverNodeKind kind, const char *text, yaml_mark_t mark)
{
  return drover_node_new (kind, text, reader->origin, mark.line + 1, mark.column + 1);
}

/* Always returns NULL. */
static DroverNode *
report_error (YamlReader *reader, yaml_mark_t mark, const char *message, const char *detail)
{
  g_autoptr (DroverNode) location = create_node (reader, DROVER_NODE_KIND_EMPTY, NULL, mark);

  drover_node_fail (location, reader->error, "%s%s%s", message, detail != NULL ? " " : "",
                    detail != NULL ? detail : "");
  return NULL;
}

/* For an encoding error, libyaml gives only a byte offset. */
static yaml_mark_t
locate_offset (YamlReader *reader)
{
  gsize size;
  const char *bytes = g_bytes_get_data (reader->content, &size);
  yaml_mark_t mark = { 0 };

  for (gsize i = 0; i < MIN (size, reader->parser.problem_offset); i++)
    mark = bytes[i] == '\n' ? (yaml_mark_t){ .line = mark.line + 1 } : (yaml_mark_t){ 0, mark.line, mark.column + 1 };

  return mark;
}

/* Returns a hint for common copy-and-paste mistakes that libyaml does not name, or else libyaml's error context. */
static const char *
find_likely_cause (YamlReader *reader)
{
  gsize size;
  const char *cursor = g_bytes_get_data (reader->content, &size);
  const char *end = cursor + size;

  for (gsize line = 0; line < reader->parser.problem_mark.line && cursor < end; cursor++)
    line += *cursor == '\n';

  g_autofree char *line = g_strndup (cursor, MIN (end - cursor, MAX_DIAGNOSED_LINE_BYTES));

  *strchrnul (line, '\n') = '\0';
  if (line[strspn (line, " ")] == '\t')
    return "(this line is indented with a tab; YAML needs spaces)";
  if (strstr (line, "\u00a0") != NULL || memmem (end - size, cursor - (end - size), ":\u00a0", 3) != NULL)
    return "(a no-break space is on this line or an earlier one; replace it with a plain space)";
  return g_str_has_prefix (line, "```") ? "(this is a Markdown fence; remove it)" : reader->parser.context;
}

static gboolean
read_next_event (YamlReader *reader)
{
  yaml_event_delete (&reader->event);
  if (yaml_parser_parse (&reader->parser, &reader->event))
    return TRUE;

  if (reader->parser.error == YAML_READER_ERROR)
    report_error (reader, locate_offset (reader), reader->parser.problem, "(save the file as UTF-8)");
  else
    report_error (reader, reader->parser.problem_mark, reader->parser.problem, find_likely_cause (reader));
  return FALSE;
}

static DroverNode *read_node (YamlReader *reader, guint depth);

static DroverNode *
read_scalar (YamlReader *reader)
{
  static const char *const null_spellings[] = { "", "~", "null", "Null", "NULL", NULL };
  const char *text = (const char *) reader->event.data.scalar.value;

  reader->text_bytes += reader->event.data.scalar.length;
  if (strlen (text) != reader->event.data.scalar.length)
    return report_error (reader, reader->event.start_mark, "a string cannot contain a nul character", NULL);

  if (reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && g_strv_contains (null_spellings, text)
      && g_strcmp0 ((const char *) reader->event.data.scalar.tag, YAML_STR_TAG) != 0)
    return create_node (reader, DROVER_NODE_KIND_EMPTY, NULL, reader->event.start_mark);

  return create_node (reader, DROVER_NODE_KIND_TEXT, text, reader->event.start_mark);
}

static DroverNode *
read_key (YamlReader *reader, guint depth)
{
  yaml_mark_t mark = reader->event.start_mark;
  g_autoptr (DroverNode) key = read_node (reader, depth);

  if (key != NULL && drover_node_get_text (key) == NULL)
    return report_error (reader, mark, "a key must be a string; quote a value that starts with \"{{\"", NULL);

  return key != NULL && read_next_event (reader) ? g_steal_pointer (&key) : NULL;
}

static DroverNode *
read_collection (YamlReader *reader, DroverNodeKind kind, yaml_event_type_t end, guint depth)
{
  g_autoptr (DroverNode) collection = create_node (reader, kind, NULL, reader->event.start_mark);

  while (read_next_event (reader))
    {
      if (reader->event.type == end)
        return g_steal_pointer (&collection);

      g_autoptr (DroverNode) key = kind == DROVER_NODE_KIND_MAP ? read_key (reader, depth + 1) : NULL;
      DroverNode *value = kind == DROVER_NODE_KIND_LIST || key != NULL ? read_node (reader, depth + 1) : NULL;

      if (value == NULL)
        break;
      drover_node_append (collection, g_steal_pointer (&key), value);
    }

  return NULL;
}

static gboolean
check_limits (YamlReader *reader, guint depth)
{
  reader->max_depth = MAX (reader->max_depth, depth);

  if (depth > DROVER_NODE_MAX_DEPTH)
    report_error (reader, reader->event.start_mark, "nested more than " G_STRINGIFY (DROVER_NODE_MAX_DEPTH) " deep",
                  NULL);
  else if (reader->node_count > MAX_NODES || reader->text_bytes > MAX_TEXT_BYTES)
    report_error (reader, reader->event.start_mark, "more than " G_STRINGIFY (MAX_NODES) " values or 64 MiB of text,",
                  "counting each use of an alias");
  else
    return TRUE;

  return FALSE;
}

static DroverNode *
read_alias (YamlReader *reader, guint depth)
{
  const char *name = (const char *) reader->event.data.alias.anchor;
  Anchor *anchor = g_hash_table_lookup (reader->anchors, name);

  if (anchor == NULL)
    return report_error (reader, reader->event.start_mark, "no complete value before this alias has the anchor", name);

  reader->node_count += anchor->node_count;
  reader->text_bytes += anchor->text_bytes;
  return check_limits (reader, depth + anchor->height) ? drover_node_ref (anchor->node) : NULL;
}

/* Reads the value that starts at the current event. Afterwards, the value's last event is current. */
static DroverNode *
read_node (YamlReader *reader, guint depth)
{
  yaml_event_t *event = &reader->event;
  Anchor totals_before = { NULL, reader->node_count, reader->text_bytes, reader->max_depth };
  DroverNode *node;

  if (event->type == YAML_ALIAS_EVENT)
    return read_alias (reader, depth);

  g_autofree char *name =
      g_strdup ((const char *) (event->type == YAML_SCALAR_EVENT          ? event->data.scalar.anchor
                                : event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor
                                                                          : event->data.sequence_start.anchor));

  reader->node_count++;
  reader->max_depth = 0;
  if (!check_limits (reader, depth))
    return NULL;

  if (event->type == YAML_SCALAR_EVENT)
    node = read_scalar (reader);
  else if (event->type == YAML_MAPPING_START_EVENT)
    node = read_collection (reader, DROVER_NODE_KIND_MAP, YAML_MAPPING_END_EVENT, depth);
  else
    node = read_collection (reader, DROVER_NODE_KIND_LIST, YAML_SEQUENCE_END_EVENT, depth);

  if (node != NULL && name != NULL)
    {
      Anchor anchor = { drover_node_ref (node), reader->node_count - totals_before.node_count,
                        reader->text_bytes - totals_before.text_bytes, reader->max_depth - depth };

      g_hash_table_insert (reader->anchors, g_steal_pointer (&name), g_memdup2 (&anchor, sizeof anchor));
    }

  reader->max_depth = MAX (reader->max_depth, totals_before.height);
  return node;
}

static DroverNode *
read_documents (YamlReader *reader)
{
  g_autoptr (DroverNode) documents = create_node (reader, DROVER_NODE_KIND_LIST, NULL, (yaml_mark_t){ 0 });

  while (read_next_event (reader))
    {
      if (reader->event.type == YAML_STREAM_END_EVENT)
        return g_steal_pointer (&documents);
      if (reader->event.type != YAML_DOCUMENT_START_EVENT)
        continue;

      DroverNode *document = read_next_event (reader) ? read_node (reader, 1) : NULL;

      if (document == NULL)
        break;
      drover_node_append (documents, NULL, document);
    }

  return NULL;
}

static DroverNode *
drover_yaml_format_read (DroverFormat *format, GBytes *content, DroverNode *origin, GError **error)
{
  g_autoptr (GHashTable) anchors = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, anchor_free);
  YamlReader reader = { .content = content, .origin = origin, .anchors = anchors, .error = error };
  gsize size;
  const guchar *bytes = g_bytes_get_data (content, &size);

  yaml_parser_initialize (&reader.parser);
  yaml_parser_set_input_string (&reader.parser, size > 0 ? bytes : (const guchar *) "", size);

  DroverNode *documents = read_documents (&reader);

  yaml_event_delete (&reader.event);
  yaml_parser_delete (&reader.parser);
  return documents;
}

static void
format_init (DroverFormatInterface *iface)
{
  iface->read = drover_yaml_format_read;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverYamlFormat, drover_yaml_format, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_FORMAT, format_init))

static void
drover_yaml_format_class_init (DroverYamlFormatClass *klass)
{
}

static void
drover_yaml_format_init (DroverYamlFormat *self)
{
}

DROVER_DEFINE_PLUGIN (FORMAT, "yaml", "Routes and options in YAML", drover_yaml_format_get_type)
