/* Creates fixtures that have a store, and inspects that. */

#include "store-fixture.h"

static RouteFixture *
create_fixture (RouteFixture *predecessor, const char *plugin_option)
{
  RouteFixture *fixture = fixture_new ("camel.main.shutdown-timeout=60", "drover.shutdown.await-termination=60s",
                                       "drover.plugin-path=" PLUGIN_DIRECTORY, plugin_option, NULL);
  g_autofree char *directory = fixture_build_path (predecessor != NULL ? predecessor : fixture, "state");

  g_assert_true (drover_context_set_option (fixture->context, "drover.main.state-directory", directory, NULL));
  return fixture;
}

RouteFixture *
fixture_new_with_store (RouteFixture *predecessor)
{
  return create_fixture (predecessor, "drover.store.plugin=sqlite");
}

RouteFixture *
fixture_new_with_memory_store (void)
{
  return create_fixture (NULL, "drover.store.plugin=memory");
}

void
fixture_restart (RouteFixture *fixture)
{
  g_autoptr (GError) error = NULL;

  drover_context_start (fixture->context, &error);
  g_assert_no_error (error);
}

void
fixture_force_stop (RouteFixture *fixture)
{
  drover_context_force_stop (fixture->context);
  drover_context_stop (fixture->context, NULL);

  GPtrArray *abandoned = drover_shutdown_report_get_abandoned (drover_context_get_shutdown_report (fixture->context));

  for (guint i = 0; i < abandoned->len; i++)
    {
      const GValue *payload = drover_abandoned_work_get_payload (abandoned->pdata[i]);

      if (payload != NULL && G_VALUE_HOLDS (payload, DROVER_TYPE_EXCHANGE))
        g_assert_true (drover_abandoned_work_is_stored (abandoned->pdata[i])
                       || drover_abandoned_work_will_return (abandoned->pdata[i]));
    }
}

DroverStoreCounts
fixture_count_stored (RouteFixture *fixture)
{
  g_autoptr (DroverStore) store = DROVER_STORE (drover_context_dup_store (fixture->context));
  DroverStoreCounts counts;

  g_assert_true (drover_store_count (store, &counts, NULL));
  return counts;
}

void
fixture_assert_stored (RouteFixture *fixture, const char *expected_bodies)
{
  g_autoptr (DroverStore) store = DROVER_STORE (drover_context_dup_store (fixture->context));
  g_autoptr (GPtrArray) entries = drover_store_list (store, 0, G_MAXINT, NULL);
  g_autoptr (GString) bodies = g_string_new (NULL);

  for (guint i = 0; i < entries->len; i++)
    {
      g_autoptr (DroverStoredMessage) message =
          drover_store_read (store, drover_stored_message_get_id (entries->pdata[i]), NULL);
      g_autoptr (DroverExchange) exchange = drover_stored_message_to_exchange (message, NULL);

      g_string_append_printf (bodies, "%s%s", i > 0 ? " " : "",
                              drover_value_get_text (drover_exchange_get_body (exchange)));
    }

  g_assert_cmpstr (bodies->str, ==, expected_bodies);
}

void
fixture_replay (RouteFixture *fixture)
{
  g_autoptr (DroverStore) store = DROVER_STORE (drover_context_dup_store (fixture->context));
  g_autoptr (GPtrArray) entries = drover_store_list (store, 0, G_MAXINT, NULL);
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (gint64));

  for (guint i = 0; i < entries->len; i++)
    if (drover_stored_message_get_state (entries->pdata[i]) == DROVER_STORED_STATE_KEPT)
      g_array_append_vals (ids, &(gint64){ drover_stored_message_get_id (entries->pdata[i]) }, 1);
  g_assert_true (
      drover_store_release (store, (gpointer) ids->data, ids->len, DROVER_STORED_STATE_RESTORABLE, NULL, NULL));
}
