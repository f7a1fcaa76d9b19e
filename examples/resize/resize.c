/* A minimal program: app.properties configures a pool, and the shutdown drains it. Run it in this directory. */

#include <drover/drover.h>

static void
resize_image (gpointer path)
{
  g_print ("%s: resized %s\n", drover_thread_get_name (), (const char *) path);
}

static int
report_error (const GError *error)
{
  g_printerr ("%s\n", error->message);
  return 1;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverExecutor) pool = NULL;

  if (!drover_context_load_file (context, "app.properties", &error))
    return report_error (error);

  /* "resize" is the pool's name. "images" is the profile id; NULL would select the default profile. */
  pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (context), "resize", "images", &error);
  if (pool == NULL)
    return report_error (error);

  for (int i = 1; i < argc; i++)
    if (!drover_executor_execute (pool, resize_image, g_strdup (argv[i]), g_free, &error))
      return report_error (error);

  /* Waits for all accepted tasks. drover_context_run () would first wait for SIGTERM or SIGINT. */
  return drover_context_stop (context, &error) ? 0 : report_error (error);
}
