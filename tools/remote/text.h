/* Formats an instance's names and statistics for safe output to a terminal. */

#pragma once

#include <glib.h>

/* A table column that shows one property of each object. */
typedef struct
{
  const char *title;
  const char *property;
  enum
  {
    COLUMN_TEXT,
    COLUMN_NUMBER,
    COLUMN_MILLISECONDS,
  } format;
} Column;

char *escape_for_terminal (const char *text);
int measure_character (gunichar character);
int measure_text (const char *text);
char *format_seconds (double seconds);
void print_json (GVariant *value);
void print_table (const Column *columns, GPtrArray *objects, gboolean as_json);
