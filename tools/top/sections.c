/* Fills the cells of the pool, route and exchange tables. */

#include "screen.h"

#include "../remote/text.h"

/* A gauge, or an exchange's time at one step, gets the warning style from these values on. */
constexpr double GAUGE_WARNING_FRACTION = 0.8;
constexpr int STEP_WARNING_THRESHOLD_MS = 10000;

static char *
format_count (double count)
{
  if (count < 9999.5)
    return g_strdup_printf (count < 9.95 && count != (int) count ? "%.1f" : "%.0f", count);
  if (count < 999500)
    return g_strdup_printf ("%.3gk", count / 1e3);

  return count < 999.5e6 ? g_strdup_printf ("%.3gM", count / 1e6) : g_strdup_printf ("%.3gG", count / 1e9);
}

static Style
dim_if_zero (double number, Style style)
{
  return number > 0 ? style : STYLE_DIM;
}

static void
add_text (Grid *grid, Style style, GVariant *values, const char *name)
{
  grid_add_cell (grid, style, values_format (values, name));
}

static void
add_count (Grid *grid, Style style, double count)
{
  grid_add_cell (grid, dim_if_zero (count, style), format_count (count));
}

static void
add_seconds (Grid *grid, Style style, double seconds)
{
  grid_add_cell (grid, dim_if_zero (seconds, style), seconds > 0 ? format_seconds (seconds) : g_strdup ("-"));
}

static double
get_double (GVariant *values, const char *name)
{
  return (double) values_get_number (values, name);
}

/* Adds a bar of @used over a background of @allocated, scaled to @limit or, without one, to the values. */
static void
add_gauge (Grid *grid, double used, double allocated, double limit)
{
  gboolean has_limit = limit >= 0 && limit < G_MAXINT;
  double scale = has_limit ? MAX (limit, 1) : MAX (allocated, used + 1000);
  g_autofree char *count = format_count (used);
  g_autofree char *limit_text = has_limit ? format_count (limit) : g_strdup ("-");
  Cell *cell = grid_add_cell (grid,
                              !has_limit || used < scale * GAUGE_WARNING_FRACTION ? STYLE_OK
                              : used < scale                                      ? STYLE_WARNING
                                                                                  : STYLE_ERROR,
                              g_strdup_printf ("%s/%s", count, limit_text));

  cell->fraction = used / scale;
  cell->background_fraction = allocated / scale;
}

static void
add_pool (Grid *grid, const Trend *pool)
{
  GVariant *values = pool->values;
  const char *factory = values_get_text (values, "Factory");

  /* A virtual pool has no queue: its MaxQueueSize limits the running tasks. */
  gboolean is_virtual = g_str_equal (factory, "virtual");
  double max_queue_size = get_double (values, "MaxQueueSize");

  add_text (grid, STYLE_BOLD, values, "Id");
  add_text (grid, STYLE_DIM, values, "Factory");
  add_gauge (grid, get_double (values, "Active"), get_double (values, "Threads"),
             !is_virtual          ? get_double (values, "MaxPoolSize")
             : max_queue_size > 0 ? max_queue_size
                                  : -1);
  add_gauge (grid, get_double (values, "Queued"), 0, is_virtual ? -1 : max_queue_size);
  grid_add_cell (grid, STYLE_ERROR, format_count (get_double (values, "Rejected")))->fraction =
      pool->error_rate > 0 ? pool->error_rate / (pool->error_rate + pool->rate) : 0;
  add_count (grid, STYLE_PLAIN, pool->rate);
  add_count (grid, STYLE_PLAIN, get_double (values, "Completed"));
}

static void
add_route (Grid *grid, const Trend *route)
{
  GVariant *values = route->values;
  const char *status = values_get_text (values, "Status");
  gboolean is_unhealthy = *values_get_text (values, "Trouble") != '\0';
  gboolean is_started = g_str_equal (status, "started");

  add_text (grid, is_unhealthy ? STYLE_ERROR : STYLE_BOLD, values, "Id");
  grid_add_cell (grid,
                 is_unhealthy                      ? STYLE_ERROR
                 : is_started                      ? STYLE_OK
                 : g_str_equal (status, "stopped") ? STYLE_DIM
                                                   : STYLE_WARNING,
                 g_strdup (is_unhealthy && is_started ? "trouble" : status));
  add_count (grid, STYLE_PLAIN, route->rate);
  grid_add_cell (grid, STYLE_PLAIN, g_strdup (""))->history = route->history;
  add_count (grid, STYLE_PLAIN, get_double (values, "Completed"));
  add_count (grid, route->error_rate > 0 ? STYLE_ERROR : STYLE_WARNING, get_double (values, "Failed"));
  add_count (grid, STYLE_PLAIN, get_double (values, "InFlight"));
  add_count (grid, STYLE_PLAIN, get_double (values, "Queued"));
  add_seconds (grid, route->rate > 0 ? STYLE_PLAIN : STYLE_DIM, route->mean_latency);
  add_seconds (grid, route->rate > 0 ? STYLE_PLAIN : STYLE_DIM, route->p99_latency);
  add_text (grid, is_unhealthy ? STYLE_ERROR : STYLE_DIM, values, is_unhealthy ? "Trouble" : "Source");
}

static void
add_exchange (Grid *grid, GVariant *values)
{
  double elapsed = get_double (values, "Elapsed");

  add_text (grid, STYLE_PLAIN, values, "RouteId");
  add_text (grid, STYLE_PLAIN, values, "NodeId");
  add_seconds (grid, elapsed >= STEP_WARNING_THRESHOLD_MS ? STYLE_WARNING : STYLE_PLAIN, elapsed / 1000);
  add_seconds (grid, STYLE_PLAIN, get_double (values, "Duration") / 1000);
  add_text (grid, STYLE_DIM, values, "FromRouteId");
  add_text (grid, STYLE_DIM, values, "ExchangeId");
}

/* Returns 2 for errors, 1 for activity and 0 for idle. It is coarse to keep the row order stable between polls. */
static int
get_priority (const Trend *trend)
{
  if (trend->error_rate > 0 || *values_get_text (trend->values, "Trouble") != '\0')
    return 2;

  return trend->rate + get_double (trend->values, "InFlight") + get_double (trend->values, "Active") > 0;
}

void
section_fill (Section section, Grid *grid, const Model *model, gboolean busiest_first)
{
  static const Field pools[] = {
    { "POOL" },
    { "FACTORY", FIELD_TEXT, 4 },
    { "BUSY THREADS", FIELD_BAR },
    { "QUEUE", FIELD_BAR, 1 },
    { "REJECTED", FIELD_BAR, 2 },
    { "RATE/s", FIELD_NUMBER, 3 },
    { "DONE", FIELD_NUMBER, 5 },
    { NULL },
  };
  static const Field routes[] = {
    { "ROUTE" },
    { "STATUS", FIELD_TEXT, 3 },
    { "RATE/s", FIELD_NUMBER },
    { "", FIELD_HISTORY, 7 },
    { "DONE", FIELD_NUMBER, 9 },
    { "FAILED", FIELD_NUMBER, 1 },
    { "IN-FLIGHT", FIELD_NUMBER, 4 },
    { "QUEUED", FIELD_NUMBER, 6 },
    { "MEAN", FIELD_NUMBER, 2 },
    { "P99", FIELD_NUMBER, 5 },
    { "SOURCE", FIELD_TEXT, 8 },
    { NULL },
  };
  static const Field exchanges[] = {
    { "OLDEST IN" },
    { "STEP", FIELD_TEXT, 1 },
    { "AT STEP", FIELD_NUMBER, 2 },
    { "IN ALL", FIELD_NUMBER },
    { "FROM", FIELD_TEXT, 4 },
    { "EXCHANGE", FIELD_TEXT, 3 },
    { NULL },
  };
  GPtrArray *trends = section == SECTION_POOLS ? model->pools : model->routes;

  grid_init (grid, section == SECTION_POOLS ? pools : section == SECTION_ROUTES ? routes : exchanges);
  if (section == SECTION_EXCHANGES)
    {
      for (guint i = 0; model->exchanges != NULL && i < model->exchanges->len; i++)
        add_exchange (grid, model->exchanges->pdata[i]);
      return;
    }

  for (int priority = busiest_first ? 2 : 0; priority >= 0; priority--)
    for (guint i = 0; i < trends->len; i++)
      if (!busiest_first || get_priority (trends->pdata[i]) == priority)
        (section == SECTION_POOLS ? add_pool : add_route) (grid, trends->pdata[i]);
}
