/* Lays out a table's columns for the terminal width, and paints it. */

#include "grid.h"

#include "../remote/text.h"
#include "model.h"

/* Widths are in terminal cells. */
constexpr int COLUMN_GAP = 2;
constexpr int MIN_TEXT_WIDTH = 12;
constexpr int MIN_BAR_WIDTH = 6;
constexpr int MAX_BAR_WIDTH = 24;

/* Keeps the columns from shifting as the numbers change. */
constexpr int MIN_NUMBER_WIDTH = 5;

typedef struct
{
  int width; /* 0 if the column is hidden */
  int preferred_width;
  int text_width; /* of the widest cell text */
} ColumnLayout;

static void
cell_clear (gpointer data)
{
  g_free (((Cell *) data)->text);
}

void
grid_init (Grid *self, const Field *fields)
{
  *self = (Grid){ fields, 0, g_array_new (FALSE, FALSE, sizeof (Cell)) };
  g_array_set_clear_func (self->cells, cell_clear);
  while (fields[self->field_count].title != NULL)
    self->field_count++;
}

void
grid_clear (Grid *self)
{
  g_array_unref (self->cells);
}

/* Appends a cell, in row-major order, and takes ownership of @text. The result is valid until the next call. */
Cell *
grid_add_cell (Grid *self, Style style, char *text)
{
  Cell cell = { escape_for_terminal (text), style };

  g_free (text);
  g_array_append_val (self->cells, cell);
  return &g_array_index (self->cells, Cell, self->cells->len - 1);
}

int
grid_count_rows (const Grid *self)
{
  return (int) self->cells->len / self->field_count;
}

static ColumnLayout
measure_field (const Grid *self, int index)
{
  const Field *field = &self->fields[index];
  int title_width = measure_text (field->title);
  int text_width = field->kind == FIELD_TEXT ? 0 : MIN_NUMBER_WIDTH;

  for (guint i = index; i < self->cells->len; i += self->field_count)
    text_width = MAX (text_width, measure_text (g_array_index (self->cells, Cell, i).text));

  int natural_width = MAX (title_width, text_width);

  switch (field->kind)
    {
    case FIELD_TEXT:
      return (ColumnLayout){ MAX (title_width, MIN (text_width, MIN_TEXT_WIDTH)), natural_width, text_width };
    case FIELD_BAR:
      return (ColumnLayout){ MAX (title_width, MIN_BAR_WIDTH + 1 + text_width), MAX_BAR_WIDTH + 1 + text_width,
                             text_width };
    case FIELD_HISTORY:
      return (ColumnLayout){ MIN_BAR_WIDTH, HISTORY_LENGTH };
    default:
      return (ColumnLayout){ natural_width, natural_width, text_width };
    }
}

/* Gives each column its minimum width, hides columns by `hide_rank` until the rest fit in @width, and distributes the
 * remaining cells round-robin up to each preferred width. */
static void
lay_out_columns (const Grid *self, int width, ColumnLayout *layouts)
{
  int free_width = width + COLUMN_GAP;

  for (int i = 0; i < self->field_count; i++)
    {
      layouts[i] = measure_field (self, i);
      free_width -= layouts[i].width + COLUMN_GAP;
    }

  while (free_width < 0)
    {
      int hidden_index = 0;

      for (int i = 1; i < self->field_count; i++)
        if (layouts[i].width > 0 && self->fields[i].hide_rank > self->fields[hidden_index].hide_rank)
          hidden_index = i;
      if (hidden_index == 0)
        break;

      free_width += layouts[hidden_index].width + COLUMN_GAP;
      layouts[hidden_index] = (ColumnLayout){ 0 };
    }

  for (gboolean grew = TRUE; grew;)
    {
      grew = FALSE;
      for (int i = 0; i < self->field_count && free_width > 0; i++)
        if (layouts[i].width < layouts[i].preferred_width)
          {
            layouts[i].width++;
            free_width--;
            grew = TRUE;
          }
    }
}

static void
paint_cell (const Field *field, const Cell *cell, const ColumnLayout *layout, int row, int column, int available_width)
{
  int width = MIN (layout->width, available_width);
  int length = measure_text (cell->text);
  int bar_width = MIN (layout->width - layout->text_width - 1, available_width);

  if (field->kind == FIELD_TEXT)
    paint_text (row, column, width, cell->style, cell->text);
  else if (field->kind == FIELD_NUMBER)
    paint_text (row, column + MAX (width - length, 0), MIN (width, length), cell->style, cell->text);
  else if (field->kind == FIELD_HISTORY)
    paint_history (row, column, width, cell->history, HISTORY_LENGTH);
  else
    {
      paint_bar (row, column, bar_width, cell->style, cell->fraction, cell->background_fraction);
      paint_text (row, column + bar_width + 1, width - bar_width - 1, cell->fraction > 0 ? STYLE_PLAIN : STYLE_DIM,
                  cell->text);
    }
}

/* Paints the heading, and below it the rows starting at @first_row. If not all rows fit in @height, the heading shows
 * the visible range. */
void
grid_paint (const Grid *self, int top, int height, int width, int first_row)
{
  g_autofree ColumnLayout *layouts = g_new0 (ColumnLayout, self->field_count);
  g_autofree char *background = g_strnfill (width, ' ');
  int count = grid_count_rows (self);
  int end_row = MIN (count, first_row + height - 1);
  g_autofree char *range = g_strdup_printf ("%s %d-%d/%d", self->fields[0].title, first_row + 1, end_row, count);
  g_autofree Field *fields = g_memdup2 (self->fields, self->field_count * sizeof (Field));
  Grid retitled = { fields, self->field_count, self->cells };

  if (end_row - first_row < count)
    fields[0].title = range;
  lay_out_columns (&retitled, width, layouts);
  paint_text (top, 0, width, STYLE_HEADING, background);

  for (int i = 0, column = 0; i < self->field_count && column < width; i++)
    if (layouts[i].width > 0)
      {
        Field heading = { NULL, fields[i].kind == FIELD_NUMBER ? FIELD_NUMBER : FIELD_TEXT };

        paint_cell (&heading, &(Cell){ (char *) fields[i].title, STYLE_HEADING }, &layouts[i], top, column,
                    width - column);
        for (int row = first_row; row < end_row; row++)
          paint_cell (&fields[i], &g_array_index (self->cells, Cell, row * self->field_count + i), &layouts[i],
                      top + 1 + row - first_row, column, width - column);
        column += layouts[i].width + COLUMN_GAP;
      }
}
