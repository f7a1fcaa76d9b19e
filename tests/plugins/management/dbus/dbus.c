/* Tests the dbus plugin embedded in a program, with an in-process client. test_dbus.py uses external clients. */

#include "test-service.h"
#include "test-support.h"

#include <glib/gstdio.h>

#define CONTEXT "/org/drover/context", "org.drover.Context"
#define STRATEGY "/org/drover/shutdown", "org.drover.ShutdownStrategy"
#define POOL "/org/drover/threadpools/work", "org.drover.ThreadPool"
#define SERVICE "/org/drover/routes/TestService", "org.drover.Route"

typedef struct
{
  DroverContext *context;
  DroverExecutor *pool;
  GDBusConnection *connection;
} Fixture;

static char *socket_directory;

static GDBusConnection *
connect_to_instance (void)
{
  g_autoptr (GDir) files = g_dir_open (socket_directory, 0, NULL);
  g_autofree char *address = g_strdup_printf ("unix:path=%s/%s", socket_directory, g_dir_read_name (files));
  g_autoptr (GError) error = NULL;
  GDBusConnection *connection = g_dbus_connection_new_for_address_sync (
      address, G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT, NULL, NULL, &error);

  g_assert_no_error (error);
  return connection;
}

static void
set_up (Fixture *fixture, gconstpointer data)
{
  g_autoptr (TestService) service = g_object_new (test_service_get_type (), NULL);

  fixture->context = drover_context_new ();
  g_assert_true (drover_context_set_option (fixture->context, "drover.management.dbus.enabled", "true", NULL));
  g_assert_true (drover_context_add_service (fixture->context, DROVER_SERVICE (service), NULL));
  g_assert_true (drover_context_start (fixture->context, NULL));
  drover_context_set_shutdown_strategy (fixture->context, DROVER_SHUTDOWN_STRATEGY (service));
  fixture->pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (fixture->context), "work", NULL, NULL);
  fixture->connection = connect_to_instance ();
}

static void
tear_down (Fixture *fixture, gconstpointer data)
{
  /* A reload in progress holds a reference to the context. */
  g_object_add_weak_pointer (G_OBJECT (fixture->context), (gpointer *) &fixture->context);
  g_object_unref (fixture->context);
  while (fixture->context != NULL)
    g_main_context_iteration (NULL, TRUE);
  g_assert_cmpuint (count_directory_entries (socket_directory), ==, 0);

  while (!g_dbus_connection_is_closed (fixture->connection))
    g_main_context_iteration (NULL, TRUE);
  while (g_main_context_iteration (NULL, FALSE))
    continue;
  g_object_unref (fixture->connection);
  g_clear_object (&fixture->pool);
}

static void
on_result (GObject *source, GAsyncResult *result, gpointer result_pointer)
{
  *(GAsyncResult **) result_pointer = g_object_ref (result);
}

/* Returns the reply or the error, as text. With @iterate, the context's main context runs during the call. */
static char *
call_method (Fixture *fixture, gboolean iterate, const char *path, const char *interface, const char *method,
             GVariant *arguments)
{
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GVariant) reply = NULL;
  g_autoptr (GError) error = NULL;

  if (iterate)
    {
      g_dbus_connection_call (fixture->connection, NULL, path, interface, method, arguments, NULL, 0, G_MAXINT, NULL,
                              on_result, &result);
      while (result == NULL)
        g_main_context_iteration (NULL, TRUE);
      reply = g_dbus_connection_call_finish (fixture->connection, result, &error);
    }
  else
    reply = g_dbus_connection_call_sync (fixture->connection, NULL, path, interface, method, arguments, NULL, 0,
                                         G_MAXINT, NULL, &error);

  return reply != NULL ? g_variant_print (reply, FALSE) : g_strdup (error->message);
}

static char *
get_all (Fixture *fixture, gboolean iterate, const char *path, const char *interface)
{
  return call_method (fixture, iterate, path, "org.freedesktop.DBus.Properties", "GetAll",
                      g_variant_new ("(s)", interface));
}

/* Polls until the properties contain @substring. On a busy machine, a read may time out on the main context. */
static void
wait_for_property (Fixture *fixture, gboolean iterate, const char *path, const char *interface, const char *substring)
{
  for (gboolean found = FALSE; !found;)
    {
      g_autofree char *all = get_all (fixture, iterate, path, interface);

      g_assert_null (strstr (all, "hunter2"));
      g_assert_null (strstr (all, "Partner"));
      found = strstr (all, substring) != NULL;
    }
}

static void
assert_configure_reply (Fixture *fixture, gboolean iterate, const char *path, const char *interface,
                        const char *changes, const char *expected)
{
  g_autoptr (GVariant) parsed = g_variant_parse (G_VARIANT_TYPE_VARDICT, changes, NULL, NULL, NULL);
  g_autofree char *reply =
      call_method (fixture, iterate, path, interface, "Configure", g_variant_new_tuple (&parsed, 1));

  assert_contains (reply, expected);
}

static void
test_third_party_properties (Fixture *fixture, gconstpointer data)
{
  wait_for_property (fixture, TRUE, STRATEGY, "'TypeName': <'TestService'>, 'Timeout': <int64 45>");
  wait_for_property (fixture, TRUE, SERVICE, "'Address': <'amqp://me:xxxxxx@broker/�'>, 'ApiToken': <'xxxxxx'>");

  assert_configure_reply (fixture, TRUE, SERVICE, "{'level': <'7'>, 'Ratio': <0.25>}", "()");
  assert_configure_reply (fixture, TRUE, SERVICE, "{'level': <8>, 'ratio': <'nan'>}", "ratio: \"nan\" is not");
  assert_configure_reply (fixture, TRUE, SERVICE, "{'ratio': <1.0>, 'level': <10>}", "between 1 and 9");
  assert_configure_reply (fixture, TRUE, SERVICE, "{'level': <1>, 'Level': <2>}", "twice");
  wait_for_property (fixture, TRUE, STRATEGY, "'Level': <7>, 'Ratio': <0.25>");
}

static void
test_main_context_not_iterated (Fixture *fixture, gconstpointer data)
{
  g_autofree char *strategy = get_all (fixture, FALSE, STRATEGY);

  assert_contains (strategy, "'Timeout': <int64 45>");
  g_assert_null (strstr (strategy, "Level"));
  assert_configure_reply (fixture, FALSE, STRATEGY, "{'timeout': <'9'>}", "()");
  assert_configure_reply (fixture, FALSE, POOL, "{'pool-size': <3>}", "()");
  wait_for_property (fixture, FALSE, POOL, "'PoolSize': <3>");

  /* A request that timed out must not be executed later. */
  g_autofree char *reply = call_method (fixture, FALSE, CONTEXT, "Stop", NULL);

  assert_contains (reply, "not running its main context");
  wait_for_property (fixture, TRUE, STRATEGY, "'Level': <3>");
  wait_for_property (fixture, TRUE, CONTEXT, "'State': <'running'>");
}

static void
test_pending_request (Fixture *fixture, gconstpointer data)
{
  g_dbus_connection_call (fixture->connection, NULL, SERVICE, "Stop", g_variant_new ("(x)", G_GINT64_CONSTANT (-1)),
                          NULL, 0, -1, NULL, NULL, NULL);
  while (!g_main_context_pending (NULL))
    g_thread_yield ();

  g_assert_true (drover_context_set_option (fixture->context, "drover.management.dbus.enabled", "false", NULL));
  while (g_main_context_iteration (NULL, FALSE))
    continue;
  g_assert_cmpint (drover_service_get_status (DROVER_SERVICE (drover_context_get_shutdown_strategy (fixture->context))),
                   ==, DROVER_STATUS_STARTED);
}

static void
sleep_for_a_day (gpointer data)
{
  drover_sleep (G_TIME_SPAN_DAY, g_cancellable_get_current (), NULL);
}

static gpointer
shorten_shutdown_timeout (gpointer fixture)
{
  wait_for_property (fixture, FALSE, CONTEXT, "'State': <'stopping'>");
  wait_for_property (fixture, FALSE, POOL, "'Active': <uint64 1>");
  assert_configure_reply (fixture, FALSE, STRATEGY, "{'time-unit': <'milliseconds'>, 'timeout': <1>}", "()");
  return NULL;
}

static void
test_blocking_shutdown (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GError) error = NULL;
  GThread *operator = g_thread_new ("operator", shorten_shutdown_timeout, fixture);

  g_object_set (drover_context_get_shutdown_strategy (fixture->context), "timeout", G_GINT64_CONSTANT (86400), NULL);
  g_assert_true (drover_executor_execute (fixture->pool, sleep_for_a_day, NULL, NULL, NULL));
  g_assert_false (drover_context_stop (fixture->context, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  g_thread_join (operator);
}

/* Returns -1 if there is no such pool. */
static gint64
read_completed (GDBusObjectManager *objects, const char *path)
{
  g_autoptr (GDBusInterface) pool = g_dbus_object_manager_get_interface (objects, path, "org.drover.ThreadPool");
  g_autoptr (GVariant) count =
      pool != NULL ? g_dbus_proxy_get_cached_property (G_DBUS_PROXY (pool), "Completed") : NULL;

  return count != NULL ? (gint64) g_variant_get_uint64 (count) : -1;
}

static void
test_object_manager (Fixture *fixture, gconstpointer data)
{
  static const char second_pool_path[] = "/org/drover/threadpools/work_2d2";
  g_autoptr (GDBusObjectManager) objects =
      g_dbus_object_manager_client_new_sync (fixture->connection, 0, NULL, "/org/drover", NULL, NULL, NULL, NULL, NULL);

  g_assert_cmpint (read_completed (objects, "/org/drover/threadpools/work"), ==, 0);

  g_autoptr (DroverExecutor) second_pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (fixture->context), "work", NULL, NULL);

  g_assert_true (drover_executor_execute (fixture->pool, g_free, NULL, NULL, NULL));
  while (read_completed (objects, second_pool_path) != 0
         || read_completed (objects, "/org/drover/threadpools/work") != 1)
    g_main_context_iteration (NULL, TRUE);

  g_clear_object (&second_pool);
  while (read_completed (objects, second_pool_path) != -1)
    g_main_context_iteration (NULL, TRUE);
}

/* Frees the context while its client's calls are at random stages. */
static void
test_repeated_contexts (void)
{
  guint descriptor_count = 0;

  for (guint iteration = 0; iteration < get_test_size (60, 1000); iteration++)
    {
      Fixture fixture;

      set_up (&fixture, NULL);
      for (int i = g_test_rand_int_range (0, 6); i > 0; i--)
        if (g_test_rand_bit ())
          g_dbus_connection_call (fixture.connection, NULL, "/org/drover", "org.freedesktop.DBus.ObjectManager",
                                  "GetManagedObjects", NULL, NULL, 0, -1, NULL, NULL, NULL);
        else
          g_dbus_connection_call (fixture.connection, NULL, CONTEXT, g_test_rand_bit () ? "Stop" : "Reload", NULL, NULL,
                                  0, -1, NULL, NULL, NULL);
      if (g_test_rand_bit ())
        g_free (get_all (&fixture, TRUE, POOL));
      tear_down (&fixture, NULL);
      descriptor_count = iteration == 0 ? count_directory_entries ("/proc/self/fd") : descriptor_count;
    }

  /* GDBus releases a connection asynchronously, on its worker thread. */
  for (gint64 deadline = g_get_monotonic_time () + G_TIME_SPAN_MINUTE;
       count_directory_entries ("/proc/self/fd") > descriptor_count;)
    {
      g_assert_cmpint (g_get_monotonic_time (), <, deadline);
      g_main_context_iteration (NULL, FALSE);
      g_thread_yield ();
    }
}

static void
add_test (const char *path, void (*test) (Fixture *, gconstpointer))
{
  g_test_add (path, Fixture, NULL, set_up, test, tear_down);
}

int
main (int argc, char **argv)
{
  socket_directory = g_dir_make_tmp ("drover-XXXXXX", NULL);
  g_setenv ("DROVER_RUNTIME_DIR", socket_directory, TRUE);
  g_test_init (&argc, &argv, NULL);
  drover_log_set_level (DROVER_LOG_LEVEL_ERROR);

  add_test ("/dbus/third-party-properties-are-accessed-in-the-main-context", test_third_party_properties);
  add_test ("/dbus/responds-while-the-main-context-is-not-iterated", test_main_context_not_iterated);
  add_test ("/dbus/pending-request-is-cancelled-when-disabled", test_pending_request);
  add_test ("/dbus/timeout-can-change-during-a-blocking-shutdown", test_blocking_shutdown);
  add_test ("/dbus/object-manager-client-receives-changes", test_object_manager);
  g_test_add_func ("/dbus/repeated-contexts-leak-no-descriptors", test_repeated_contexts);

  int status = g_test_run ();

  g_rmdir (socket_directory);
  g_free (socket_directory);
  return status;
}
