/* A table that adapts to the terminal width by narrowing columns and hiding the least important ones. */

#pragma once

#include "paint.h"

typedef struct
{
  const char *title;
  enum
  {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_BAR,     /* a bar followed by the cell's text */
    FIELD_HISTORY, /* a sparkline of HISTORY_LENGTH values */
  } kind;
  int hide_rank; /* the column with the highest is hidden first; 0 is never hidden */
} Field;

typedef struct
{
  char *text;
  Style style;
  double fraction, background_fraction; /* for FIELD_BAR; see paint_bar () */
  const double *history;
} Cell;

typedef struct
{
  const Field *fields;
  int field_count;
  GArray *cells;
} Grid;

void grid_init (Grid *self, const Field *fields);
void grid_clear (Grid *self);
Cell *grid_add_cell (Grid *self, Style style, char *text);
int grid_count_rows (const Grid *self);
void grid_paint (const Grid *self, int top, int height, int width, int first_row);
