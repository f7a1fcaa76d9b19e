/* The screen of drover top, and the tables on it. */

#pragma once

#include "grid.h"
#include "model.h"

typedef enum
{
  SECTION_POOLS,
  SECTION_ROUTES,
  SECTION_EXCHANGES,
  N_SECTIONS,
} Section;

/* The user's selection and scroll position. */
typedef struct
{
  Section selected_section; /* N_SECTIONS to show all */
  int first_row;            /* the first visible row of `selected_section`; screen_paint () clamps it */
} View;

/* sections.c */
void section_fill (Section section, Grid *grid, const Model *model, gboolean busiest_first);

/* screen.c */
void screen_paint (const Model *model, View *view);
