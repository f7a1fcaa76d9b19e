/* Every release must read format-1.sqlite with these results. Never change that file: a new format adds another.
 *
 * It has a message of each kind and state. The first has a value of each type. */

#include "store-support.h"

static DroverStore *
open_fixture (void)
{
  g_autofree char *path = get_test_path ("store.sqlite");
  g_autoptr (GFile) source = g_file_new_for_path (FIXTURE_DIRECTORY "/format-1.sqlite");
  g_autoptr (GBytes) bytes = g_file_load_bytes (source, NULL, NULL, NULL);

  g_assert_nonnull (bytes);
  g_assert_true (g_file_set_contents (path, g_bytes_get_data (bytes, NULL), (gssize) g_bytes_get_size (bytes), NULL));
  return open_store ();
}

static void
test_fields (void)
{
  static const struct
  {
    DroverStoredKind kind;
    DroverStoredState state;
    const char *fields[DROVER_STORED_FIELD_APPLICATION + 1];
  } expected[] = {
    { DROVER_STORED_KIND_QUEUED,
      DROVER_STORED_STATE_RESTORABLE,
      { "orders", NULL, "seda:orders", NULL, NULL, "ID-1", "" } },
    { DROVER_STORED_KIND_GROUP,
      DROVER_STORED_STATE_RESTORABLE,
      { "orders", "aggregate1", NULL, "Zoë", NULL, "ID-2", "" } },
    /* Its owner has exited. */
    { DROVER_STORED_KIND_INTERRUPTED,
      DROVER_STORED_STATE_RESTORABLE,
      { "orders", "delay1", NULL, NULL, "forced", "ID-3", "" } },
    { DROVER_STORED_KIND_FAILED, DROVER_STORED_STATE_KEPT, { "orders", "to1", NULL, NULL, "refused", "ID-4", "" } },
    { DROVER_STORED_KIND_QUEUED,
      DROVER_STORED_STATE_RESTORABLE,
      { "audit", NULL, "seda:audit", NULL, NULL, "ID-5", "/srv/other%20routes/a.yaml" } },
  };
  g_autoptr (DroverStore) store = open_fixture ();
  g_autoptr (GPtrArray) messages = drover_store_list (store, 0, G_MAXUINT, NULL);
  g_autofree char *value = NULL;

  g_assert_cmpuint (messages->len, ==, G_N_ELEMENTS (expected));
  for (guint i = 0; i < messages->len; i++)
    {
      g_autoptr (DroverStoredMessage) message = drover_store_read (store, i + 1, NULL);
      g_autoptr (GBytes) stored_content = drover_stored_message_encode (message);
      g_autoptr (DroverExchange) exchange = decode_message (message);
      g_autoptr (GBytes) encoded_content = drover_stored_message_encode (message);

      g_assert_true (g_bytes_equal (encoded_content, stored_content));
      g_assert_cmpint (drover_stored_message_get_kind (message), ==, expected[i].kind);
      g_assert_cmpint (drover_stored_message_get_state (message), ==, expected[i].state);
      g_assert_cmpint (drover_stored_message_get_time (message), ==, 1'800'000'000'000'001 + i);
      for (guint field = 0; field < G_N_ELEMENTS (expected[i].fields); field++)
        g_assert_cmpstr (drover_stored_message_get_field (message, field), ==, expected[i].fields[field]);
    }

  g_autoptr (GPtrArray) claimed = drover_store_claim (store, 0, G_MAXUINT, G_MAXSIZE, NULL);

  g_assert_cmpuint (claimed->len, ==, 3);
  g_assert_true (drover_store_lookup_value (store, "key", &value, NULL));
  g_assert_cmpstr (value, ==, "value");
}

static void
test_values (void)
{
  static const struct
  {
    const char *name;
    DroverValueType type;
    const char *text;
    const char *charset;
    guint8 tag;
    DroverHeaderKind kind;
  } headers[] = {
    { "text", DROVER_VALUE_TYPE_TEXT, "Grüße", "UTF-8" },
    { "integer", DROVER_VALUE_TYPE_INTEGER, "-9223372036854775808", "UTF-8", 0, DROVER_HEADER_KIND_PARAMETER },
    { "boolean", DROVER_VALUE_TYPE_BOOLEAN, "true", "UTF-8", 0, DROVER_HEADER_KIND_CREDENTIAL },
    { "converted", DROVER_VALUE_TYPE_BYTES, "é", "UTF-8", 0, DROVER_HEADER_KIND_SENT_SECRET },
    { "encoded", DROVER_VALUE_TYPE_BYTES, "é", "ISO-8859-1" },
    { "tagged", DROVER_VALUE_TYPE_INTEGER, "5", "UTF-8", 200 },
    { "list", DROVER_VALUE_TYPE_LIST, "[1, [false], []]", "UTF-8" },
    { "error", DROVER_VALUE_TYPE_ERROR, "java.io.IOException: refused", "UTF-8" },
    { "message", DROVER_VALUE_TYPE_MESSAGE, "member", "UTF-8" },
  };
  g_autoptr (DroverStore) store = open_fixture ();
  g_autoptr (DroverStoredMessage) message = drover_store_read (store, 1, NULL);
  g_autoptr (DroverExchange) exchange = decode_message (message);
  g_autoptr (DroverValue) variable = drover_exchange_dup_variable (exchange, "variable");
  gsize length;
  const guint8 *body = drover_value_read (drover_exchange_get_body (exchange), &length, NULL);

  g_assert_cmpmem (body, length, "\0\xff", 2);
  g_assert_true (drover_exchange_expects_reply (exchange));
  assert_value (drover_exchange_get_property (exchange, "property"), DROVER_VALUE_TYPE_INTEGER, "1");
  assert_value (variable, DROVER_VALUE_TYPE_INTEGER, "2");
  assert_value (drover_stored_message_get_attribute (message, "attribute"), DROVER_VALUE_TYPE_INTEGER, "3");
  for (guint i = 0; i < G_N_ELEMENTS (headers); i++)
    {
      const char *name;
      DroverHeaderKind kind;
      DroverValue *value = drover_exchange_get_header_at (exchange, i, &name, &kind);

      assert_value (value, headers[i].type, headers[i].text);
      g_assert_cmpstr (name, ==, headers[i].name);
      g_assert_cmpstr (drover_value_get_charset (value), ==, headers[i].charset);
      g_assert_cmpuint (drover_value_get_tag (value), ==, headers[i].tag);
      g_assert_cmpint (kind, ==, headers[i].kind);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/store/format-1/fields", test_fields);
  g_test_add_func ("/store/format-1/values", test_values);
  return run_store_tests ();
}
