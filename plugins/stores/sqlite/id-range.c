/* Merges message ids into ranges, so that one statement can change many rows. */

#include "id-range.h"

#include <stdlib.h>

static int
compare_ids (const void *left, const void *right)
{
  gint64 left_id = *(const gint64 *) left;
  gint64 right_id = *(const gint64 *) right;

  return (left_id > right_id) - (left_id < right_id);
}

/* Returns the ascending IdRanges that contain exactly @ids, which may be unordered and repeated. */
GArray *
merge_id_ranges (const gint64 *ids, gsize n_ids)
{
  GArray *ranges = g_array_new (FALSE, FALSE, sizeof (IdRange));

  if (n_ids == 0)
    return ranges;

  g_autofree gint64 *sorted_ids = g_memdup2 (ids, n_ids * sizeof *ids);

  qsort (sorted_ids, n_ids, sizeof *sorted_ids, compare_ids);
  for (gsize i = 0; i < n_ids;)
    {
      IdRange range = { sorted_ids[i], sorted_ids[i] };

      for (; i < n_ids && (sorted_ids[i] == range.last || sorted_ids[i] - 1 == range.last); i++)
        range.last = sorted_ids[i];
      g_array_append_val (ranges, range);
    }

  return ranges;
}
