/* Implements RouteFixture: its context, processors, log capture and temporary directory. */

#include "route-fixture.h"

#include <ftw.h>
#include <glib/gstdio.h>

constexpr guint MAX_LOG_LINES = 100'000;

static GMutex log_lock;
static GPtrArray *log_lines;

static GLogWriterOutput
capture_log_line (GLogLevelFlags flags, const GLogField *fields, gsize count, gpointer data)
{
  const char *level = flags & G_LOG_LEVEL_WARNING ? "WARN" : flags & G_LOG_LEVEL_DEBUG ? "DEBUG" : "INFO";
  const char *logger = "";
  const char *message = "";

  for (gsize i = 0; i < count; i++)
    if (g_str_equal (fields[i].key, "MESSAGE"))
      message = fields[i].value;
    else if (g_str_equal (fields[i].key, "GLIB_DOMAIN"))
      logger = fields[i].value;
    else if (g_str_equal (fields[i].key, "DROVER_LEVEL"))
      level = fields[i].value;

  /* A warning from GLib itself also indicates a programming error. */
  gboolean is_fatal = flags & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)
                      || (flags & G_LOG_LEVEL_WARNING && g_str_has_prefix (logger, "GLib"));

  if (is_fatal || g_getenv ("DROVER_TEST_LOG") != NULL)
    g_printerr ("%s %s - %s\n", level, logger, message);
  if (is_fatal)
    g_abort ();

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&log_lock);

  if (log_lines->len < MAX_LOG_LINES)
    g_ptr_array_add (log_lines, g_strdup_printf ("%s %s - %s", level, logger, message));
  return G_LOG_WRITER_HANDLED;
}

void
fixture_test_init (int *argc, char ***argv)
{
  g_test_init (argc, argv, NULL);
  log_lines = g_ptr_array_new_with_free_func (g_free);
  g_log_set_writer_func (capture_log_line, NULL, NULL);
}

guint
count_log_lines (const char *substring)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&log_lock);
  guint count = 0;

  for (guint i = 0; i < log_lines->len; i++)
    count += strstr (log_lines->pdata[i], substring) != NULL;
  return count;
}

static gboolean
record_body (DroverExchange *exchange, gpointer data, GError **error)
{
  RouteFixture *fixture = data;
  gsize length;
  const guint8 *body = drover_value_read (drover_exchange_get_body (exchange), &length, error);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&fixture->lock);

  if (body != NULL)
    g_ptr_array_add (fixture->recorded, g_strdup ((const char *) body));
  return body != NULL;
}

static gboolean
wait_for_latch (RouteFixture *fixture, GCancellable *cancellable, GError **error)
{
  g_autoptr (DroverFuture) latch = drover_future_ref (fixture->latch);
  g_autoptr (GError) interruption = NULL;

  atomic_fetch_add (&fixture->entered_count, 1);
  while (!drover_future_wait (latch, -1, cancellable, &interruption) && cancellable == NULL)
    {
      g_clear_error (&interruption);
      g_usleep (200);
    }

  atomic_fetch_add (&fixture->exited_count, 1);
  if (interruption != NULL)
    g_propagate_error (error, g_error_copy (interruption));
  return interruption == NULL;
}

static gboolean
await_latch (DroverExchange *exchange, gpointer fixture, GError **error)
{
  return wait_for_latch (fixture, drover_exchange_get_cancellable (exchange), error);
}

static gboolean
ignore_cancellation (DroverExchange *exchange, gpointer fixture, GError **error)
{
  return wait_for_latch (fixture, NULL, error);
}

static gboolean
fail_exchange (DroverExchange *exchange, gpointer fixture, GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "failed on purpose");
  return FALSE;
}

void
fixture_add_processor (RouteFixture *fixture, const char *name, DroverProcessorFunc func, gpointer data)
{
  g_autoptr (DroverProcessor) processor = drover_processor_new (func, data, NULL);

  drover_context_register (fixture->context, name, G_OBJECT (processor));
}

static void
record_abandoned_work (DroverContext *context, DroverAbandonedWork *work, RouteFixture *fixture)
{
  g_ptr_array_add (fixture->abandoned, drover_abandoned_work_ref (work));
}

RouteFixture *
fixture_new (const char *option, ...)
{
  RouteFixture *fixture = g_new0 (RouteFixture, 1);
  g_autoptr (GPtrArray) options = g_ptr_array_new_null_terminated (1, NULL, TRUE);
  g_autoptr (GError) error = NULL;
  va_list arguments;

  g_mutex_lock (&log_lock);
  g_ptr_array_set_size (log_lines, 0);
  g_mutex_unlock (&log_lock);
  drover_log_set_level (DROVER_LOG_LEVEL_INFO);

  fixture->context = drover_context_new ();
  fixture->directory = g_dir_make_tmp ("drover-test-XXXXXX", NULL);
  fixture->latch = drover_future_new_promise ();
  fixture->recorded = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  fixture->abandoned = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_abandoned_work_unref);
  g_signal_connect (fixture->context, "abandoned", G_CALLBACK (record_abandoned_work), fixture);
  fixture_add_processor (fixture, "record", record_body, fixture);
  fixture_add_processor (fixture, "await_latch", await_latch, fixture);
  fixture_add_processor (fixture, "ignore_cancellation", ignore_cancellation, fixture);
  fixture_add_processor (fixture, "fail", fail_exchange, fixture);

  va_start (arguments, option);
  for (; option != NULL; option = va_arg (arguments, const char *))
    g_ptr_array_add (options, (gpointer) option);
  va_end (arguments);

  drover_context_set_option (fixture->context, "directory", fixture->directory, NULL);
  drover_context_load (fixture->context, NULL, (const char *const *) options->pdata, &error);
  g_assert_no_error (error);
  return fixture;
}

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *walk)
{
  return g_remove (path);
}

void
fixture_free (RouteFixture *fixture)
{
  DroverExecutorManager *manager = drover_context_get_executor_manager (fixture->context);

  /* A task that a forced shutdown left running still uses the fixture, so wait for it. */
  fixture_open_latch (fixture);
  drover_context_stop (fixture->context, NULL);
  g_assert_true (drover_executor_manager_drain (manager, -1, NULL, NULL));
  g_object_unref (fixture->context);
  while (g_main_context_iteration (NULL, FALSE))
    continue;

  g_assert_cmpint (nftw (fixture->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS), ==, 0);
  g_free (fixture->directory);
  drover_future_unref (fixture->latch);
  g_ptr_array_unref (fixture->recorded);
  g_ptr_array_unref (fixture->abandoned);
  g_free (fixture);
}

void
fixture_load (RouteFixture *fixture, const char *routes)
{
  g_autoptr (GError) error = NULL;

  drover_context_load_text (fixture->context, "routes.yaml", routes, &error);
  g_assert_no_error (error);
}

void
fixture_start (RouteFixture *fixture, const char *routes)
{
  g_autoptr (GError) error = NULL;

  fixture_load (fixture, routes);
  drover_context_start (fixture->context, &error);
  g_assert_no_error (error);
}

void
fixture_stop (RouteFixture *fixture)
{
  g_autoptr (GError) error = NULL;

  drover_context_stop (fixture->context, &error);
  g_assert_no_error (error);
}

void
fixture_stop_abandoning (RouteFixture *fixture, guint count)
{
  g_autoptr (GError) error = NULL;

  g_assert_false (drover_context_stop (fixture->context, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  g_assert_cmpuint (drover_shutdown_report_get_abandoned (drover_context_get_shutdown_report (fixture->context))->len,
                    ==, count);
}

void
fixture_begin_shutdown (RouteFixture *fixture)
{
  drover_context_stop_async (fixture->context, NULL, NULL, NULL);
  wait_until (!drover_context_is_ready (fixture->context));
}

void
fixture_open_latch (RouteFixture *fixture)
{
  drover_future_resolve (fixture->latch, NULL, NULL);
}

void
fixture_perform (RouteFixture *fixture, const char *name, DroverAction action)
{
  g_autoptr (GError) error = NULL;

  drover_controller_perform (drover_context_get_controller (fixture->context), name, action, -1, NULL, NULL, &error);
  g_assert_no_error (error);
}

DroverStatus
fixture_get_status (RouteFixture *fixture, const char *name)
{
  g_autoptr (DroverService) service =
      drover_controller_lookup (drover_context_get_controller (fixture->context), name, NULL);

  return drover_service_get_status (service);
}

DroverTally
fixture_get_statistics (RouteFixture *fixture, const char *name)
{
  g_autoptr (DroverService) service =
      drover_controller_lookup (drover_context_get_controller (fixture->context), name, NULL);
  DroverTally statistics;

  drover_shutdown_aware_get_tally (DROVER_SHUTDOWN_AWARE (service), &statistics);
  return statistics;
}

DroverFuture *
fixture_send_async (RouteFixture *fixture, const char *uri, const char *body, DroverUntil completion_mode)
{
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;

  drover_exchange_set_body (exchange, drover_value_new_text (body, -1));

  DroverFuture *future = drover_context_send (fixture->context, uri, exchange, NULL, completion_mode, &error);

  g_assert_no_error (error);
  return future;
}

void
fixture_post (RouteFixture *fixture, const char *uri, const char *body)
{
  drover_future_unref (fixture_send_async (fixture, uri, body, DROVER_UNTIL_ROUTED));
}

static GError *
send_and_wait (RouteFixture *fixture, const char *uri, const char *body)
{
  g_autoptr (DroverFuture) future = fixture_send_async (fixture, uri, body, DROVER_UNTIL_ROUTED);
  GError *error = NULL;

  wait_until (drover_future_get_state (future) >= DROVER_FUTURE_STATE_COMPLETED);
  drover_future_wait (future, -1, NULL, &error);
  return error;
}

void
fixture_send (RouteFixture *fixture, const char *uri, const char *body)
{
  g_autoptr (GError) error = send_and_wait (fixture, uri, body);

  g_assert_no_error (error);
}

char *
fixture_send_failing (RouteFixture *fixture, const char *uri, const char *body)
{
  g_autoptr (GError) error = send_and_wait (fixture, uri, body);

  g_assert_nonnull (error);
  return g_strdup (error != NULL ? error->message : "");
}

guint
fixture_get_record_count (RouteFixture *fixture)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&fixture->lock);

  return fixture->recorded->len;
}

void
fixture_assert_recorded (RouteFixture *fixture, const char *expected_bodies)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&fixture->lock);
  g_autofree char *joined =
      fixture->recorded->len > 0 ? g_strjoinv (" ", (char **) fixture->recorded->pdata) : g_strdup ("");

  g_assert_cmpstr (joined, ==, expected_bodies);
}

char *
fixture_build_path (RouteFixture *fixture, const char *name)
{
  return g_build_filename (fixture->directory, name, NULL);
}

void
fixture_write_file (RouteFixture *fixture, const char *name, const char *content)
{
  g_autofree char *path = fixture_build_path (fixture, name);
  g_autofree char *directory = g_path_get_dirname (path);
  g_autofree char *temporary_path = fixture_build_path (fixture, ".unfinished");

  g_assert_cmpint (g_mkdir_with_parents (directory, 0777), ==, 0);
  g_assert_true (g_file_set_contents_full (temporary_path, content, -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL));
  g_assert_cmpint (g_rename (temporary_path, path), ==, 0);
}

char *
fixture_read_file (RouteFixture *fixture, const char *name)
{
  g_autofree char *path = fixture_build_path (fixture, name);
  char *content = NULL;

  g_file_get_contents (path, &content, NULL, NULL);
  return content;
}

gboolean
fixture_has_file (RouteFixture *fixture, const char *name)
{
  g_autofree char *path = fixture_build_path (fixture, name);

  return g_file_test (path, G_FILE_TEST_EXISTS);
}
