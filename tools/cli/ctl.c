/* drover ctl: parses the command line and dispatches the verb. Also implements the listing verbs and reload. */

#include "ctl.h"

Snapshot *
ctl_fetch_snapshot (Request *request, GError **error)
{
  g_autoptr (GVariant) reply =
      instance_call (request->instance, ROOT_PATH, MANAGER_INTERFACE, "GetManagedObjects", NULL, error);

  return reply != NULL ? snapshot_new (reply) : NULL;
}

static const Column pool_columns[] = {
  { "POOL", "Id" },
  { "FACTORY", "Factory" },
  { "SIZE", "PoolSize", COLUMN_NUMBER },
  { "MAX", "MaxPoolSize", COLUMN_NUMBER },
  { "THREADS", "Threads", COLUMN_NUMBER },
  { "ACTIVE", "Active", COLUMN_NUMBER },
  { "QUEUED", "Queued", COLUMN_NUMBER },
  { "BOUND", "MaxQueueSize", COLUMN_NUMBER },
  { "COMPLETED", "Completed", COLUMN_NUMBER },
  { "FAILED", "Failed", COLUMN_NUMBER },
  { "REJECTED", "Rejected", COLUMN_NUMBER },
  { NULL },
};

static const Column route_columns[] = {
  { "ROUTE", "Id" },
  { "STATUS", "Status" },
  { "COMPLETED", "Completed", COLUMN_NUMBER },
  { "FAILED", "Failed", COLUMN_NUMBER },
  { "IN-FLIGHT", "InFlight", COLUMN_NUMBER },
  { "QUEUED", "Queued", COLUMN_NUMBER },
  { "SOURCE", "Source" },
  { "TROUBLE", "Trouble" },
  { NULL },
};

static const Column exchange_columns[] = {
  { "EXCHANGE", "ExchangeId" },
  { "FROM", "FromRouteId" },
  { "ROUTE", "RouteId" },
  { "STEP", "NodeId" },
  { "AT-STEP", "Elapsed", COLUMN_MILLISECONDS },
  { "IN-ALL", "Duration", COLUMN_MILLISECONDS },
  { NULL },
};

static const Column task_columns[] = {
  { "POOL", "Pool" },          { "TASK", "Name" }, { "FUNCTION", "Function" }, { "AGE", "Age", COLUMN_MILLISECONDS },
  { "WAITS-FOR", "WaitsFor" }, { NULL },
};

static ExitStatus
list_objects (Request *request, const Column *columns)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (Snapshot) snapshot = ctl_fetch_snapshot (request, &error);

  if (snapshot == NULL)
    return print_gerror (error);

  print_table (columns, columns == pool_columns ? snapshot->pools : snapshot->routes, request->as_json);
  return EXIT_CLEAN;
}

static ExitStatus
ctl_pools (Request *request)
{
  return list_objects (request, pool_columns);
}

static ExitStatus
ctl_routes (Request *request)
{
  return list_objects (request, route_columns);
}

static ExitStatus
ctl_inflight (Request *request)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) reply = instance_call (request->instance, CONTEXT_PATH, CONTEXT_INTERFACE, "ListInFlight",
                                              g_variant_new ("(u)", request->limit), &error);

  if (reply == NULL)
    return print_gerror (error);

  g_autoptr (GPtrArray) exchanges = values_parse_exchanges (reply);

  print_table (exchange_columns, exchanges, request->as_json);
  return EXIT_CLEAN;
}

static ExitStatus
ctl_threads (Request *request)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) reply =
      instance_call (request->instance, CONTEXT_PATH, CONTEXT_INTERFACE, "ListTasks", NULL, &error);

  if (reply == NULL)
    return print_gerror (error);

  g_autoptr (GVariant) descriptions = g_variant_get_child_value (reply, 0);
  g_autoptr (GPtrArray) tasks = g_ptr_array_new_with_free_func ((GDestroyNotify) g_variant_unref);

  for (gsize i = 0; i < g_variant_n_children (descriptions); i++)
    g_ptr_array_add (tasks, g_variant_get_child_value (descriptions, i));

  print_table (task_columns, tasks, request->as_json);
  return EXIT_CLEAN;
}

static ExitStatus
ctl_reload (Request *request)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GVariant) reply =
      instance_call (request->instance, CONTEXT_PATH, CONTEXT_INTERFACE, "Reload", NULL, &error);
  const char *summary;

  if (reply == NULL)
    return print_gerror (error);

  g_variant_get (reply, "(&s)", &summary);

  g_autofree char *printable = escape_for_terminal (summary);

  if (request->as_json)
    print_json (g_variant_new_parsed ("{'Summary': <%s>}", summary));
  else
    puts (printable);
  return EXIT_CLEAN;
}

typedef struct
{
  const char *name;
  const char *usage;
  guint min_arguments, max_arguments;
  ExitStatus (*run) (Request *request);
  const char *summary;
} Verb;

static const Verb verbs[] = {
  { "pools", "", 0, 0, ctl_pools, "Lists the pools" },
  { "routes", "", 0, 0, ctl_routes, "Lists the routes and services" },
  { "inflight", "[--limit N]", 0, 0, ctl_inflight, "Lists the exchanges in flight, the oldest first" },
  { "threads", "", 0, 0, ctl_threads, "Lists the running and parked tasks of each pool" },
  { "get", "OBJECT [KEY]", 1, 2, ctl_get, "Shows all of an object's properties, or one" },
  { "set", "OBJECT KEY=VALUE…", 2, G_MAXUINT, ctl_set, "Applies all of these settings, or none" },
  { "route", "ACTION ID [--timeout TIME]", 2, 2, ctl_route, "Starts, stops, suspends or resumes a route" },
  { "reload", "", 0, 0, ctl_reload, "Reloads the route files" },
  { "stop", "[--force] [--no-wait]", 0, 0, ctl_stop, "Shuts the instance down, and reports progress" },
};

static char *
describe_verbs (void)
{
  GString *text = g_string_new ("Inspects or controls a running instance. INSTANCE is a context's name or a process "
                                "id.\nOBJECT is context, shutdown, pool/ID, route/ID or factory/NAME.\n\nVerbs:");

  for (gsize i = 0; i < G_N_ELEMENTS (verbs); i++)
    g_string_append_printf (text, "\n  %-9s%s%*s%s", verbs[i].name, verbs[i].usage, 28 - measure_text (verbs[i].usage),
                            "", verbs[i].summary);
  return g_string_free (text, FALSE);
}

static const Verb *
find_verb (const char *name, GError **error)
{
  const char *names[G_N_ELEMENTS (verbs) + 1] = { NULL };

  for (gsize i = 0; i < G_N_ELEMENTS (verbs); i++)
    if (g_str_equal (name, names[i] = verbs[i].name))
      return &verbs[i];

  g_autofree char *message = drover_describe_unknown ("verb", name, names);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, message);
  return NULL;
}

/* Parses a duration as in option files: milliseconds, or a number with units. */
static gboolean
parse_timeout (const char *text, gint64 *milliseconds, GError **error)
{
  g_autoptr (GParamSpec) property =
      g_param_spec_ref_sink (g_param_spec_int64 ("timeout", NULL, NULL, 0, G_MAXINT64, 0, DROVER_PARAM_MILLISECONDS));
  g_auto (GValue) value = G_VALUE_INIT;

  if (!drover_parse_property (text, property, &value, error))
    return FALSE;

  *milliseconds = g_value_get_int64 (&value);
  return TRUE;
}

/* Checks the argument count, and rejects flags that @verb would ignore. */
static gboolean
is_valid_request (const Verb *verb, const Request *request)
{
  guint count = g_strv_length (request->arguments);

  return count >= verb->min_arguments && count <= verb->max_arguments && request->limit >= 0
         && (request->limit == 0 || verb->run == ctl_inflight) && (request->timeout < 0 || verb->run == ctl_route)
         && (!(request->force || request->no_wait) || verb->run == ctl_stop);
}

ExitStatus
command_ctl (int argc, char **argv)
{
  Request request = { .timeout = -1 };
  g_autofree char *timeout = NULL;
  g_auto (GStrv) arguments = NULL;
  const GOptionEntry entries[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &request.as_json, "Writes JSON" },
    { "limit", 0, 0, G_OPTION_ARG_INT, &request.limit, "Lists only the N oldest exchanges", "N" },
    { "timeout", 0, 0, G_OPTION_ARG_STRING, &timeout, "The maximum time for the route to drain, such as 30s", "TIME" },
    { "force", 0, 0, G_OPTION_ARG_NONE, &request.force, "Forces the shutdown, as if its timeout had expired" },
    { "no-wait", 0, 0, G_OPTION_ARG_NONE, &request.no_wait, "Returns as soon as the shutdown has been requested" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_STRING_ARRAY, &arguments },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) parser = g_option_context_new ("INSTANCE VERB …");
  g_autofree char *summary = describe_verbs ();
  g_autoptr (GError) error = NULL;

  g_option_context_set_summary (parser, summary);
  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, &error)
      || (timeout != NULL && !parse_timeout (timeout, &request.timeout, &error)))
    return print_gerror (error);
  if (arguments == NULL || arguments[1] == NULL)
    return print_error (EXIT_BAD_INPUT, "drover ctl: expected an INSTANCE and a VERB; see --help");

  const Verb *verb = find_verb (arguments[1], &error);

  request.arguments = arguments + 2;
  if (verb == NULL)
    return print_gerror (error);
  if (!is_valid_request (verb, &request))
    return print_error (EXIT_BAD_INPUT, "Usage: drover ctl INSTANCE %s %s", verb->name, verb->usage);

  g_autoptr (Instance) instance = request.instance = instances_find (arguments[0], &error);

  return instance != NULL ? verb->run (&request) : print_gerror (error);
}
