/* drover graph: prints routes, their endpoints and their pools as a Mermaid or DOT graph. */

#include "command.h"

typedef enum
{
  SHAPE_ROUTE,
  SHAPE_ENDPOINT,
  SHAPE_POOL,
} Shape;

typedef struct
{
  gboolean as_dot;
  GHashTable *numbers; /* node key → node number */
  GHashTable *edges;   /* the edge lines already printed */
} Graph;

/* Escapes a user-supplied name, so that none of it is interpreted as markup. */
static char *
escape_label (Graph *graph, const char *text)
{
  GString *escaped = g_string_new (NULL);

  for (; *text != '\0'; text++)
    if (g_ascii_iscntrl (*text))
      g_string_append_c (escaped, ' ');
    else if (graph->as_dot && strchr ("\"\\", *text) != NULL)
      g_string_append_printf (escaped, "\\%c", *text);
    else if (!graph->as_dot && strchr ("\"#&<>`%\\", *text) != NULL)
      g_string_append_printf (escaped, "#%d;", *text);
    else if (graph->as_dot && *text == '&')
      g_string_append (escaped, "&amp;");
    else
      g_string_append_c (escaped, *text);

  return g_string_free (escaped, FALSE);
}

/* Prints a node and returns its number. With @is_shared, an existing node of that shape and label is reused. */
static guint
add_node (Graph *graph, Shape shape, const char *label, gboolean is_shared)
{
  static const char *const dot_shapes[] = { "box", "ellipse", "hexagon" };
  static const char *const brackets[][2] = { { "[", "]" }, { "([", "])" }, { "{{", "}}" } };
  guint number = g_hash_table_size (graph->numbers) + 1;
  g_autofree char *key = g_strdup_printf ("%d %u %s", shape, is_shared ? 0 : number, label);
  g_autofree char *text = escape_label (graph, label);

  if (g_hash_table_contains (graph->numbers, key))
    return GPOINTER_TO_UINT (g_hash_table_lookup (graph->numbers, key));

  if (graph->as_dot)
    printf ("  n%u [shape=%s, label=\"%s\"];\n", number, dot_shapes[shape], text);
  else
    printf ("  n%u%s\"%s\"%s\n", number, brackets[shape][0], text, brackets[shape][1]);
  g_hash_table_insert (graph->numbers, g_steal_pointer (&key), GUINT_TO_POINTER (number));
  return number;
}

/* URIs that differ only in their options, or in the slashes after the scheme, share one node. */
static guint
add_endpoint (Graph *graph, const char *uri)
{
  g_autoptr (GString) name = g_string_new_len (uri, strcspn (uri, "?"));
  const char *colon = strchr (name->str, ':');

  if (colon != NULL && g_str_has_prefix (colon, "://"))
    g_string_erase (name, colon + 1 - name->str, 2);
  return add_node (graph, SHAPE_ENDPOINT, name->str, TRUE);
}

static void
add_edge (Graph *graph, guint from, guint to, const char *label, gboolean is_dotted)
{
  char *line = graph->as_dot ? g_strdup_printf ("  n%u -> n%u [label=\"%s\"%s];", from, to, label,
                                                is_dotted ? ", style=dotted" : "")
                             : g_strdup_printf ("  n%u %s|%s| n%u", from, is_dotted ? "-.->" : "-->", label, to);

  if (g_hash_table_add (graph->edges, line))
    puts (line);
}

static void
add_steps (Graph *graph, guint route, GVariantIter *steps)
{
  const char *kind, *uri, *pool, *profile;
  gboolean is_shared;

  while (g_variant_iter_next (steps, "(&s&s&s&sb)", &kind, &uri, &pool, &profile, &is_shared))
    {
      g_autofree char *label = is_shared || *profile == '\0' ? g_strdup_printf ("pool %s", pool)
                                                             : g_strdup_printf ("pool %s, profile %s", pool, profile);

      if (*uri != '\0' && g_str_equal (kind, "pollEnrich"))
        add_edge (graph, add_endpoint (graph, uri), route, kind, FALSE);
      else if (*uri != '\0')
        add_edge (graph, route, add_endpoint (graph, uri), kind, FALSE);
      if (*pool != '\0')
        add_edge (graph, route, add_node (graph, SHAPE_POOL, label, is_shared), kind, TRUE);
    }
}

static void
print_graph (GVariant *routes, gboolean as_dot)
{
  g_autoptr (GHashTable) numbers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GHashTable) edges = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  Graph graph = { as_dot, numbers, edges };

  puts (as_dot ? "digraph routes {\n  rankdir=LR;" : "flowchart LR");
  for (gsize i = 0; i < g_variant_n_children (routes); i++)
    {
      g_autoptr (GVariantIter) steps = NULL;
      const char *id, *source;

      g_variant_get_child (routes, i, "(&s&sa(ssssb))", &id, &source, &steps);

      guint from = add_endpoint (&graph, source);
      guint route = add_node (&graph, SHAPE_ROUTE, id, FALSE);

      add_edge (&graph, from, route, "from", FALSE);
      add_steps (&graph, route, steps);
    }

  if (as_dot)
    puts ("}");
}

ExitStatus
command_graph (int argc, char **argv)
{
  g_autofree char *format = NULL;
  const GOptionEntry entries[] = {
    { "format", 0, 0, G_OPTION_ARG_STRING, &format, "The output format (default: mermaid)", "mermaid|dot" },
    G_OPTION_ENTRY_NULL,
  };
  g_auto (Arguments) arguments = { NULL };

  if (!arguments_parse (&arguments, argc, argv, "FILE|DIR…", "Draws routes, their endpoints and their pools.", entries))
    return EXIT_BAD_INPUT;

  gboolean as_dot = format != NULL && g_ascii_strcasecmp (format, "dot") == 0;

  if (format != NULL && !as_dot && g_ascii_strcasecmp (format, "mermaid") != 0)
    return print_error (EXIT_BAD_INPUT, "drover graph: --format must be mermaid or dot, not \"%s\"", format);

  /* The log also goes to standard output, where it would corrupt the graph. */
  g_ptr_array_add (arguments.options, g_strdup ("drover.main.log-level=OFF"));

  g_autoptr (DroverContext) context = drover_context_new ();

  if (!load_routes (context, &arguments))
    return EXIT_BAD_INPUT;

  g_autoptr (GVariant) routes = drover_context_describe_routes (context);

  print_graph (routes, as_dot);
  return EXIT_CLEAN;
}
