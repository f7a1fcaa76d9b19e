/* Prints the order in which the example's priority pool runs four plain tasks and then an urgent one. */

#include <drover/drover.h>

static void
print_text (gpointer text)
{
  g_print ("%s", (const char *) text);
}

static void
submit_all (gpointer pool)
{
  static const char *const names[] = { "a", "b", "c", "d", "U" };
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    {
      drover_task_options_set_priority (options, *names[i] == 'U');
      drover_executor_execute_with_options (pool, options, print_text, (gpointer) names[i], NULL, NULL);
    }
}

int
main (void)
{
  static const char *const options[] = { "drover.threadpool.factory=priority",

                                         "drover.threadpool.priority.head-start=2", NULL };
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverExecutor) pool = NULL;
  g_autoptr (GError) error = NULL;

  if (drover_context_load (context, NULL, options, &error))
    pool = drover_executor_manager_create_single_thread_pool (drover_context_get_executor_manager (context), "one",
                                                              &error);

  /* The one thread is busy submitting, so all five are queued before any runs. */
  if (pool == NULL || !drover_executor_execute (pool, submit_all, pool, NULL, &error)
      || !drover_context_stop (context, &error))
    g_error ("%s", error->message);
  return 0;
}
