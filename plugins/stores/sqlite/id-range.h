/* Merges message ids into ranges, so that one statement can change many rows. */

#pragma once

#include <glib.h>

/* Both bounds are included. */
typedef struct
{
  gint64 first;
  gint64 last;
} IdRange;

GArray *merge_id_ranges (const gint64 *ids, gsize n_ids);
