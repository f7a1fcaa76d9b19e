/* Drawing primitives. None of them writes more than @width cells. */

#pragma once

#include <glib.h>

typedef enum
{
  STYLE_PLAIN,
  STYLE_OK,
  STYLE_WARNING,
  STYLE_ERROR,
  STYLE_ACCENT,
  STYLE_DIM,
  STYLE_BOLD,
  STYLE_HEADING,
} Style;

void paint_init (void);
int paint_text (int row, int column, int width, Style style, const char *printable);
void paint_bar (int row, int column, int width, Style style, double fraction, double background_fraction);
void paint_history (int row, int column, int width, const double *values, int count);
