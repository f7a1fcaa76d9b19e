/* Divides the terminal's lines among the title, the shutdown progress and the tables. */

#include "screen.h"

#include "../remote/text.h"

#include <curses.h>

constexpr int MAX_PROGRESS_BAR_WIDTH = 40;

/* On a terminal with fewer lines, sections are not separated by blank lines. */
constexpr int MIN_LINES_FOR_GAPS = 20;

/* Paints and frees @text. Returns the column for the next item, after a gap. */
static int
paint_item (int row, int column, Style style, char *text)
{
  g_autofree char *printable = escape_for_terminal (text);

  g_free (text);
  return column + paint_text (row, column, COLS - column, style, printable) + 2;
}

static void
paint_title (const Model *model, const View *view)
{
  GVariant *context = model->snapshot->context;
  const char *state = values_get_text (context, "State");
  gboolean is_ready = values_get_number (context, "Ready") != 0;
  gint64 stored_count = values_get_number (context, "Stored");
  const char *key_help =
      view->selected_section == N_SECTIONS ? "tab: one table  q: quit" : "arrows: scroll  tab: next  q: quit";
  g_autofree char *uptime = format_seconds ((double) values_get_number (context, "Uptime") / 1000);
  g_autofree char *name = escape_for_terminal (values_get_text (context, "Name"));
  int column = paint_text (0, 0, COLS / 2, STYLE_BOLD, name) + 2;

  if (model->is_unresponsive)
    column = paint_item (0, column, STYLE_ERROR, g_strdup ("not responding"));
  else
    column = paint_item (0, column, is_ready ? STYLE_OK : STYLE_WARNING,
                         g_strconcat (state, !is_ready && g_str_equal (state, "running") ? ", not ready" : "", NULL));
  column = paint_item (0, column, STYLE_PLAIN,
                       g_strdup_printf ("pid %d  up %s", (int) values_get_number (context, "Pid"), uptime));
  if (stored_count > 0)
    column = paint_item (0, column, STYLE_WARNING, g_strdup_printf ("%" G_GINT64_FORMAT " stored", stored_count));

  if (column + measure_text (key_help) <= COLS)
    paint_item (0, COLS - measure_text (key_help), STYLE_DIM, g_strdup (key_help));
}

/* Takes ownership of @text. */
static void
paint_progress (int row, const char *label, Style style, double fraction, char *text)
{
  int column = paint_item (row, 0, STYLE_PLAIN, g_strdup (label));
  int width = MIN (COLS / 3, MIN (COLS - column, MAX_PROGRESS_BAR_WIDTH));

  paint_bar (row, column, width, style, fraction, 0);
  paint_item (row, column + width + 1, STYLE_PLAIN, text);
}

/* Paints one bar for the drained work and one for the elapsed timeout; the shutdown is graceful if the first fills
 * first. Returns the next free row. */
static int
paint_shutdown (const Model *model, int row)
{
  GVariant *context = model->snapshot->context;
  double elapsed = (double) values_get_number (context, "StopElapsed");
  double remaining = (double) values_get_number (context, "StopTimeLeft");
  gboolean forced = values_get_number (context, "StopForced") != 0;
  g_autofree char *time = format_seconds (remaining / 1000);

  paint_progress (row++, "Drained", STYLE_OK, 1 - (double) model->pending / (double) MAX (model->max_pending, 1),
                  g_strdup_printf ("%" G_GUINT64_FORMAT " pending", model->pending));
  if (forced || remaining == 0)
    paint_progress (row++, "Timeout", STYLE_ERROR, 1, g_strdup (forced ? "forced" : "overdue"));
  else if (remaining > 0)
    paint_progress (row++, "Timeout", STYLE_WARNING, elapsed / (elapsed + remaining),
                    g_strconcat (time, " left", NULL));

  return row;
}

/* Gives each table two lines (a heading and a row) while they last, and distributes the remaining @lines round-robin.
 * Beyond four lines, the exchange table grows only when the others have their preferred heights. */
static void
distribute_lines (const int *preferred_heights, int *heights, int lines, int gap)
{
  lines += gap;
  for (Section section = 0; section < N_SECTIONS; section++)
    {
      int min_height = MIN (preferred_heights[section], 2);

      heights[section] = min_height > 0 && lines >= min_height + gap ? min_height : 0;
      lines -= heights[section] > 0 ? min_height + gap : 0;
    }

  for (gboolean grew = TRUE; grew;)
    {
      grew = FALSE;
      for (Section section = 0; section < N_SECTIONS && lines > 0; section++)
        if (heights[section] > 0 && heights[section] < preferred_heights[section]
            && (section != SECTION_EXCHANGES || !grew || heights[section] < 4))
          {
            heights[section]++;
            lines--;
            grew = TRUE;
          }
    }
}

void
screen_paint (const Model *model, View *view)
{
  int gap = LINES >= MIN_LINES_FOR_GAPS;
  int row = 1 + gap;
  int preferred_heights[N_SECTIONS] = { 1 + (int) model->pools->len, 1 + (int) model->routes->len,
                                        1 + (model->exchanges != NULL ? (int) model->exchanges->len : 0) };
  int heights[N_SECTIONS];

  erase ();
  paint_title (model, view);
  if (model_is_stopping (model))
    row = paint_shutdown (model, row) + gap;

  for (Section section = 0; section < N_SECTIONS; section++)
    preferred_heights[section] *= view->selected_section == N_SECTIONS || view->selected_section == section;
  distribute_lines (preferred_heights, heights, LINES - row, gap);
  view->first_row =
      view->selected_section != N_SECTIONS
          ? CLAMP (view->first_row, 0, preferred_heights[view->selected_section] - heights[view->selected_section])
          : 0;

  for (Section section = 0; section < N_SECTIONS; section++)
    if (heights[section] > 0)
      {
        Grid grid;

        section_fill (section, &grid, model,
                      view->selected_section == N_SECTIONS && heights[section] < preferred_heights[section]);
        grid_paint (&grid, row, heights[section], COLS, view->first_row);
        grid_clear (&grid);
        row += heights[section] + gap;
      }

  refresh ();
}
