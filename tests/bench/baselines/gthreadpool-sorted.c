/* The baseline for GLib's GThreadPool with a sort function, and exclusive threads. */

#include "priority.h"

typedef struct
{
  int priority;
  guint64 sequence;
  gpointer data;
} Item;

static GThreadPool *pool;
static void (*pool_task) (gpointer data);
static guint64 next_sequence;

static void
run_item (gpointer data, G_GNUC_UNUSED gpointer user_data)
{
  g_autofree Item *item = data;

  pool_task (item->data);
}

static int
compare_items (gconstpointer left, gconstpointer right, G_GNUC_UNUSED gpointer user_data)
{
  const Item *first = left, *second = right;

  if (first->priority != second->priority)
    return first->priority > second->priority ? -1 : 1;
  return first->sequence < second->sequence ? -1 : 1;
}

void
priority_pool_open (int workers, void (*task) (gpointer data))
{
  g_autoptr (GError) error = NULL;

  pool_task = task;
  pool = g_thread_pool_new (run_item, NULL, workers, TRUE, &error);
  bench_check (error == NULL, &error);
  g_thread_pool_set_sort_function (pool, compare_items, NULL);
}

void
priority_pool_submit (int priority, gpointer data)
{
  Item item = { priority, next_sequence++, data };

  g_thread_pool_push (pool, g_memdup2 (&item, sizeof item), NULL);
}

void
priority_pool_close (void)
{
  g_thread_pool_free (pool, FALSE, TRUE);
}

int
main (void)
{
  g_autofree char *version =
      g_strdup_printf ("GLib %u.%u.%u", glib_major_version, glib_minor_version, glib_micro_version);

  return bench_serve (version, priority_workloads, NULL);
}
