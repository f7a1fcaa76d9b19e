/* The encoding of a stored message's content. */

#include "store-support.h"

static DroverValue *
create_random_value (guint depth)
{
  guint8 data[12];
  gsize length = g_test_rand_int_range (0, sizeof data);
  DroverValue *items[4];

  for (gsize i = 0; i < length; i++)
    data[i] = g_test_rand_int_range (0, 256);

  g_autoptr (GBytes) bytes = g_bytes_new (data, length);
  g_autoptr (DroverValue) integer =
      drover_value_new_integer ((gint64) ((guint64) g_test_rand_int () << 32 | (guint32) g_test_rand_int ()));

  switch (g_test_rand_int_range (0, depth < 3 ? 7 : 6))
    {
    case 0:
      return drover_value_new_text ((const char *) data, (gssize) length);
    case 1:
      return drover_value_new_bytes (bytes);
    case 2:
      return drover_value_new_encoded (bytes, "ISO-8859-1");
    case 3:
      return g_steal_pointer (&integer);
    case 4:
      return drover_value_new_boolean (g_test_rand_bit ());
    case 5:
      return drover_value_new_tagged (integer, g_test_rand_int_range (1, 256));
    default:
      length %= G_N_ELEMENTS (items);
      for (gsize i = 0; i < length; i++)
        items[i] = create_random_value (depth + 1);

      DroverValue *list = drover_value_new_list (items, length);

      for (gsize i = 0; i < length; i++)
        drover_value_unref (items[i]);
      return list;
    }
}

static void
assert_same_value (DroverValue *actual, DroverValue *expected)
{
  gsize actual_length, expected_length;
  const guint8 *actual_data = drover_value_read (actual, &actual_length, NULL);
  const guint8 *expected_data = drover_value_read (expected, &expected_length, NULL);

  assert_value (actual, drover_value_get_value_type (expected), drover_value_get_text (expected));
  g_assert_cmpmem (actual_data, actual_length, expected_data, expected_length);
  g_assert_cmpuint (drover_value_get_tag (actual), ==, drover_value_get_tag (expected));
  g_assert_cmpstr (drover_value_get_charset (actual), ==, drover_value_get_charset (expected));
  g_assert_cmpuint (drover_value_get_n_items (actual), ==, drover_value_get_n_items (expected));
  if (drover_value_get_value_type (expected) == DROVER_VALUE_TYPE_LIST)
    for (gsize i = 0; i < drover_value_get_n_items (expected); i++)
      assert_same_value (drover_value_get_item (actual, i), drover_value_get_item (expected, i));
}

static DroverStoredMessage *
encode_and_read (DroverStoredMessage *message)
{
  g_autoptr (GBytes) content = drover_stored_message_encode (message);

  return drover_stored_message_new_encoded (drover_stored_message_get_kind (message), content);
}

static void
test_random_values_keep_their_types (void)
{
  for (guint i = 0; i < get_test_size (500, 20000); i++)
    {
      g_autoptr (DroverExchange) original = drover_exchange_new ();
      g_autoptr (DroverValue) value = create_random_value (0);
      DroverHeaderKind kind = g_test_rand_int_range (0, DROVER_HEADER_KIND_SENT_SECRET + 1), restored_kind;
      const char *name;

      drover_exchange_set_body (original, create_random_value (0));
      drover_exchange_set_header_of_kind (original, "Name", drover_value_ref (value), kind);
      drover_exchange_set_property (original, "p", create_random_value (0));
      drover_exchange_set_variable (original, "v", drover_value_ref (value));
      drover_exchange_set_expects_reply (original, g_test_rand_bit ());

      g_autoptr (DroverStoredMessage) message = drover_stored_message_new (DROVER_STORED_KIND_QUEUED, original);

      drover_stored_message_set_attribute (message, "a", drover_value_ref (value));

      g_autoptr (DroverStoredMessage) copy = encode_and_read (message);
      g_autoptr (DroverExchange) restored = decode_message (copy);
      g_autoptr (DroverValue) variable = drover_exchange_dup_variable (restored, "v");

      assert_same_value (drover_exchange_get_body (restored), drover_exchange_get_body (original));
      assert_same_value (drover_exchange_get_header_at (restored, 0, &name, &restored_kind), value);
      assert_same_value (drover_exchange_get_property (restored, "p"), drover_exchange_get_property (original, "p"));
      assert_same_value (variable, value);
      assert_same_value (drover_stored_message_get_attribute (copy, "a"), value);
      g_assert_cmpstr (name, ==, "Name");
      g_assert_cmpint (restored_kind, ==, kind);
      g_assert_cmpint (drover_exchange_expects_reply (restored), ==, drover_exchange_expects_reply (original));
    }
}

static void
test_unstorable_values_are_omitted (void)
{
  g_autofree char *path = get_test_path ("body");
  g_autofree char *missing_path = get_test_path ("missing");
  g_autoptr (DroverExchange) original = drover_exchange_new ();
  DroverValue *nested = drover_value_new_integer (1);

  for (guint depth = 0; depth < 300; depth++)
    {
      g_autoptr (DroverValue) item = nested;

      nested = drover_value_new_list (&item, 1);
    }

  g_assert_true (g_file_set_contents (path, "content", -1, NULL));
  drover_exchange_set_body (original, drover_value_new_file (path));
  drover_exchange_set_header (original, "attachment", drover_value_new_file (missing_path));
  drover_exchange_set_header (original, "order", drover_value_new_integer (7));
  drover_exchange_set_property (original, "nested", nested);

  g_autoptr (DroverStoredMessage) message = drover_stored_message_new (DROVER_STORED_KIND_QUEUED, original);
  g_autoptr (DroverStoredMessage) copy = encode_and_read (message);
  g_autoptr (DroverExchange) restored = decode_message (copy);
  const char *cause = drover_stored_message_get_field (message, DROVER_STORED_FIELD_CAUSE);

  g_assert_cmpint (drover_stored_message_get_state (message), ==, DROVER_STORED_STATE_KEPT);
  assert_contains (cause, "header \"attachment\" was not stored");
  assert_contains (cause, missing_path);
  assert_contains (cause, "property \"nested\" was not stored: it is nested more than 256 levels deep");
  assert_value (drover_exchange_get_body (restored), DROVER_VALUE_TYPE_BYTES, "content");
  assert_value (drover_exchange_get_header (restored, "order"), DROVER_VALUE_TYPE_INTEGER, "7");
  g_assert_null (drover_exchange_get_header (restored, "attachment"));
}

static void
test_unknown_type_is_an_error (void)
{
  static const char data[] = "B\0\0\0\6?\0\0\0\1x";
  g_autoptr (GBytes) content = g_bytes_new_static (data, sizeof data - 1);
  g_autoptr (DroverStoredMessage) message = drover_stored_message_new_encoded (DROVER_STORED_KIND_QUEUED, content);
  g_autoptr (GError) error = NULL;

  g_assert_null (drover_stored_message_to_exchange (message, &error));
  assert_contains (error->message, "unknown type 0x3f; a newer Drover");

  g_autoptr (GBytes) encoded = drover_stored_message_encode (message);

  g_assert_true (g_bytes_equal (encoded, content));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/store/content/random-values-keep-their-types", test_random_values_keep_their_types);
  g_test_add_func ("/store/content/unstorable-values-are-omitted", test_unstorable_values_are_omitted);
  g_test_add_func ("/store/content/unknown-type-is-an-error", test_unknown_type_is_an_error);
  return run_store_tests ();
}
