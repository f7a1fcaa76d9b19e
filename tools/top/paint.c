/* Draws text, bars and sparklines with ncurses, in ASCII if the locale is not UTF-8. */

#include "paint.h"

#include "../remote/text.h"

#include <curses.h>

static attr_t style_attributes[STYLE_HEADING + 1];
static gboolean has_unicode;

void
paint_init (void)
{
  static const short colours[] = {
    [STYLE_OK] = COLOR_GREEN, [STYLE_WARNING] = COLOR_YELLOW, [STYLE_ERROR] = COLOR_RED, [STYLE_ACCENT] = COLOR_CYAN
  };
  const char *no_color = g_getenv ("NO_COLOR");

  has_unicode = g_get_charset (NULL);
  style_attributes[STYLE_DIM] = A_DIM;
  style_attributes[STYLE_BOLD] = style_attributes[STYLE_ERROR] = A_BOLD;
  style_attributes[STYLE_HEADING] = A_REVERSE;
  if ((no_color != NULL && *no_color != '\0') || !has_colors () || start_color () != OK || use_default_colors () != OK)
    return;

  for (int style = STYLE_OK; style <= STYLE_ACCENT; style++)
    {
      init_pair (style, colours[style], -1);
      style_attributes[style] |= COLOR_PAIR (style);
    }
  style_attributes[STYLE_HEADING] |= COLOR_PAIR (STYLE_ACCENT);
}

/* Paints @printable, truncated with an ellipsis if it exceeds @width. Returns the number of cells used. */
int
paint_text (int row, int column, int width, Style style, const char *printable)
{
  g_autoptr (GString) line = g_string_new (NULL);
  gboolean is_truncated = measure_text (printable) > width;
  int used = 0;

  if (width <= 0)
    return 0;

  for (const char *cursor = printable; *cursor != '\0'; cursor = g_utf8_next_char (cursor))
    {
      gunichar character = g_utf8_get_char (cursor);
      int cells = measure_character (character);

      if (used + cells > width - is_truncated)
        break;
      if (has_unicode || character < 0x80)
        g_string_append_unichar (line, character);
      else
        g_string_append_len (line, "??", cells);
      used += cells;
    }

  if (is_truncated)
    g_string_append (line, has_unicode ? "…" : "~");
  attrset (style_attributes[style]);
  mvaddstr (row, column, line->str);
  return used + is_truncated;
}

/* Returns how many of @width cells to fill: at least one if @fraction > 0, and all only if @fraction >= 1. */
static int
count_cells (int width, double fraction)
{
  return fraction <= 0 ? 0 : fraction >= 1 ? width : CLAMP ((int) (fraction * width + 0.5), 1, MAX (width - 1, 1));
}

/* Fills @fraction of the bar in @style, over a dim background that fills @background_fraction. */
void
paint_bar (int row, int column, int width, Style style, double fraction, double background_fraction)
{
  int filled_cells = count_cells (width, fraction);
  int background_cells = count_cells (width, background_fraction);

  for (int i = 0; i < width; i++)
    if (i < filled_cells)
      paint_text (row, column + i, 1, style, has_unicode ? "■" : "#");
    else if (i < background_cells)
      paint_text (row, column + i, 1, STYLE_DIM, has_unicode ? "□" : "-");
    else
      paint_text (row, column + i, 1, STYLE_DIM, has_unicode ? "·" : ".");
}

/* Paints a sparkline of the last @width of @values, scaled to their maximum. Negative values are left blank. */
void
paint_history (int row, int column, int width, const double *values, int count)
{
  static const char *const glyphs[][7] = { { "_", ".", "-", "-", "=", "*", "#" },
                                           { "▁", "▂", "▃", "▄", "▅", "▆", "▇" } };
  int visible_count = MIN (width, count);
  double peak = 0;

  values += count - visible_count;
  for (int i = 0; i < visible_count; i++)
    peak = MAX (peak, values[i]);
  for (int i = 0; i < visible_count; i++)
    if (values[i] >= 0)
      paint_text (row, column + i, 1, values[i] > 0 ? STYLE_ACCENT : STYLE_DIM,
                  glyphs[has_unicode][values[i] > 0 ? 1 + (int) (values[i] / peak * 5 + 0.5) : 0]);
}
