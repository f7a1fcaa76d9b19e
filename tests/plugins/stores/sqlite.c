/* The sqlite store: order, claims, scopes, limits, damage, and processes that are killed. */

#include "store-support.h"

#include <glib/gstdio.h>
#include <sqlite3.h>
#include <sys/wait.h>

constexpr guint BATCH_SIZE = 20;

/* Returns messages whose header `number` counts from @first_number. */
static GPtrArray *
create_messages (gint64 first_number, guint count, gsize body_size)
{
  GPtrArray *messages = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_stored_message_unref);
  g_autofree char *body = g_strnfill (body_size, 'x');

  for (guint i = 0; i < count; i++)
    {
      g_autoptr (DroverExchange) exchange = drover_exchange_new ();

      drover_exchange_set_body (exchange, drover_value_new_text (body, -1));
      drover_exchange_set_header (exchange, "number", drover_value_new_integer (first_number + i));
      g_ptr_array_add (messages, drover_stored_message_new (DROVER_STORED_KIND_QUEUED, exchange));
      drover_stored_message_set_field (messages->pdata[i], DROVER_STORED_FIELD_ROUTE_ID, "orders");
      drover_stored_message_set_field (messages->pdata[i], DROVER_STORED_FIELD_ENDPOINT_URI, "seda:orders");
    }

  return messages;
}

static gboolean
add_messages (DroverStore *store, gint64 first_number, guint count, gsize body_size, GError **error)
{
  g_autoptr (GPtrArray) messages = create_messages (first_number, count, body_size);

  return drover_store_add (store, (DroverStoredMessage **) messages->pdata, count, error);
}

static gint64
get_number (DroverStoredMessage *message)
{
  g_autoptr (DroverExchange) exchange = decode_message (message);
  gint64 number;

  g_assert_true (drover_value_get_integer (drover_exchange_get_header (exchange, "number"), &number));
  return number;
}

static GPtrArray *
claim_messages (DroverStore *store, guint max_count, gsize max_bytes)
{
  g_autoptr (GError) error = NULL;
  GPtrArray *messages = drover_store_claim (store, 0, max_count, max_bytes, &error);

  g_assert_no_error (error);
  return messages;
}

static gint64 *
list_ids (GPtrArray *messages)
{
  gint64 *ids = g_new (gint64, messages->len);

  for (guint i = 0; i < messages->len; i++)
    ids[i] = drover_stored_message_get_id (messages->pdata[i]);
  return ids;
}

static void
assert_claims (DroverStore *store, guint max_count, gsize max_bytes, gint64 first_number, guint expected_count)
{
  g_autoptr (GPtrArray) messages = claim_messages (store, max_count, max_bytes);

  g_assert_cmpuint (messages->len, ==, expected_count);
  for (guint i = 0; i < messages->len; i++)
    g_assert_cmpint (get_number (messages->pdata[i]), ==, first_number + i);
}

static DroverStoreCounts
count_messages (DroverStore *store)
{
  DroverStoreCounts counts;

  g_assert_true (drover_store_count (store, &counts, NULL));
  return counts;
}

static void
execute_sql (const char *sql)
{
  g_autofree char *path = get_test_path ("store.sqlite");
  sqlite3 *connection;

  g_assert_cmpint (sqlite3_open (path, &connection), ==, SQLITE_OK);
  g_assert_cmpint (sqlite3_exec (connection, sql, NULL, NULL, NULL), ==, SQLITE_OK);
  sqlite3_close (connection);
}

static void
test_restores_in_order_and_shrinks (void)
{
  constexpr guint LARGE_BATCH_SIZE = 1000;
  guint total = get_test_size (2000, 100'000);
  g_autoptr (DroverStore) store = open_store ();
  g_autofree char *path = get_test_path ("store.sqlite");
  GStatBuf status;

  g_test_timer_start ();
  for (guint number = 0; number < total; number += LARGE_BATCH_SIZE)
    g_assert_true (add_messages (store, number, LARGE_BATCH_SIZE, 1024, NULL));
  g_test_message ("added %u messages in %.2f s", total, g_test_timer_elapsed ());

  g_clear_object (&store);
  g_test_timer_start ();
  store = open_store ();
  for (guint number = 0; number < total;)
    {
      g_autoptr (GPtrArray) messages = claim_messages (store, LARGE_BATCH_SIZE, G_MAXSIZE);
      g_autofree gint64 *ids = list_ids (messages);

      g_assert_cmpuint (messages->len, ==, LARGE_BATCH_SIZE);
      for (guint i = 0; i < messages->len; i++)
        g_assert_cmpint (get_number (messages->pdata[i]), ==, number++);
      g_assert_true (drover_store_remove (store, ids, messages->len, NULL));
    }
  g_test_message ("claimed, decoded and removed them in %.2f s", g_test_timer_elapsed ());

  g_assert_no_errno (g_stat (path, &status));
  g_assert_cmpint (status.st_size, <, 200'000);
  g_assert_cmpint (status.st_mode & 0777, ==, 0600);
}

static void
test_claim_is_exclusive_until_close (void)
{
  g_autoptr (DroverStore) first = open_store ();
  g_autoptr (DroverStore) second = open_store ();
  g_autoptr (GError) error = NULL;
  const gint64 ids[] = { 6, 1 };

  g_assert_true (add_messages (first, 1, 6, 1000, NULL));
  assert_claims (first, 2, G_MAXSIZE, 1, 2);
  assert_claims (second, 10, 1500, 3, 2);
  assert_claims (first, 10, 1, 5, 1);

  g_assert_false (drover_store_remove (second, ids, 2, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_BUSY);
  g_assert_false (drover_store_release (second, ids, 2, DROVER_STORED_STATE_KEPT, NULL, NULL));
  g_assert_cmpuint (count_messages (second).restorable, ==, 1);
  g_assert_cmpuint (count_messages (second).claimed, ==, 5);

  g_assert_true (drover_store_release (first, ids, 2, DROVER_STORED_STATE_KEPT, "no such route", NULL));
  g_clear_object (&first);
  g_assert_cmpuint (count_messages (second).kept, ==, 2);
  assert_claims (second, 1, G_MAXSIZE, 2, 1);
  assert_claims (second, 10, G_MAXSIZE, 5, 1);

  g_assert_true (drover_store_release (second, ids, 1, DROVER_STORED_STATE_RESTORABLE, NULL, NULL));

  g_autoptr (GPtrArray) replayed = claim_messages (second, 10, G_MAXSIZE);

  g_assert_cmpuint (replayed->len, ==, 1);
  g_assert_cmpstr (drover_stored_message_get_field (replayed->pdata[0], DROVER_STORED_FIELD_CAUSE), ==,
                   "no such route");
}

/* Sequential reads are served from a read-ahead, and consecutive ids are changed as ranges. */
static void
test_changes_exactly_the_given_ids (void)
{
  constexpr guint MESSAGE_COUNT = 300;
  constexpr guint REMOVED_COUNT = 6;
  g_autoptr (DroverStore) store = open_store ();
  gboolean is_removed[MESSAGE_COUNT + 1] = {};

  g_assert_true (add_messages (store, 1, MESSAGE_COUNT, 10, NULL));

  g_autoptr (GPtrArray) claimed = claim_messages (store, G_MAXUINT, 0);

  g_assert_cmpuint (claimed->len, ==, MESSAGE_COUNT);
  g_assert_null (drover_stored_message_encode (claimed->pdata[0]));

  for (gint64 id = 1; id <= MESSAGE_COUNT; id++)
    {
      if (id % 50 == 25)
        {
          gint64 removed_ids[REMOVED_COUNT];

          for (guint i = 0; i < REMOVED_COUNT; i++)
            {
              removed_ids[i] = id + g_test_rand_int_range (0, 10);
              is_removed[removed_ids[i]] = TRUE;
            }
          g_assert_true (drover_store_remove (store, removed_ids, REMOVED_COUNT, NULL));
        }

      g_autoptr (DroverStoredMessage) message = drover_store_read (store, id, NULL);

      g_assert_cmpint (message != NULL ? get_number (message) : 0, ==, is_removed[id] ? 0 : id);
    }
}

static void
test_scopes_separate_messages_and_values (void)
{
  g_autofree char *orders = get_test_path ("orders 1.yaml");
  g_autofree char *audit = get_test_path ("audit.yaml");
  g_autofree char *unset = NULL;

  g_assert_true (g_file_set_contents (orders, "", 0, NULL) && g_file_set_contents (audit, "", 0, NULL));

  g_autoptr (DroverStore) orders_store = try_open_store ((const char *[]){ orders, NULL }, G_MAXUINT64, NULL);
  g_autoptr (DroverStore) audit_store = try_open_store ((const char *[]){ audit, NULL }, G_MAXUINT64, NULL);
  g_autoptr (DroverStore) both_store = try_open_store ((const char *[]){ audit, orders, NULL }, G_MAXUINT64, NULL);
  g_autofree char *initial = drover_store_ensure_value (orders_store, "group", "a", NULL);
  g_autofree char *inherited = drover_store_ensure_value (both_store, "group", "b", NULL);
  g_autofree char *separate = drover_store_ensure_value (audit_store, "group", "c", NULL);

  g_assert_cmpstr (initial, ==, "a");
  g_assert_cmpstr (inherited, ==, "a");
  g_assert_cmpstr (separate, ==, "c");
  g_assert_true (drover_store_set_value (orders_store, "group", NULL, NULL));
  g_assert_true (drover_store_lookup_value (orders_store, "group", &unset, NULL));
  g_assert_null (unset);

  g_assert_true (add_messages (orders_store, 1, 3, 0, NULL));
  assert_claims (audit_store, 10, G_MAXSIZE, 0, 0);
  g_assert_cmpuint (count_messages (audit_store).out_of_scope, ==, 3);
  assert_claims (both_store, 1, G_MAXSIZE, 1, 1);
  g_assert_true (drover_store_release (audit_store, &(gint64){ 2 }, 1, DROVER_STORED_STATE_RESTORABLE, NULL, NULL));
  assert_claims (orders_store, 10, G_MAXSIZE, 3, 1);
  assert_claims (audit_store, 10, G_MAXSIZE, 2, 1);
}

static void
test_full_store_rejects_whole_batch (void)
{
  g_autoptr (DroverStore) store = try_open_store (NULL, 500'000, NULL);
  g_autoptr (GPtrArray) replacement = create_messages (4, 9, 100'000);
  g_autoptr (GError) error = NULL;

  g_assert_true (add_messages (store, 1, 3, 100'000, NULL));
  g_assert_false (
      drover_store_replace (store, &(gint64){ 1 }, 1, (DroverStoredMessage **) replacement->pdata, 9, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE);
  assert_contains (error->message, "store.sqlite is full: it would exceed its limit of 500000 bytes");
  g_assert_cmpint (drover_stored_message_get_id (replacement->pdata[0]), ==, 0);

  g_assert_true (drover_store_replace (store, &(gint64){ 1 }, 1, (DroverStoredMessage **) replacement->pdata, 1, NULL));
  assert_claims (store, 10, G_MAXSIZE, 2, 3);
}

static void
test_partial_restore_frees_space (void)
{
  g_autoptr (DroverStore) store = try_open_store (NULL, 700'000, NULL);
  const gint64 restored_ids[] = { 1, 2, 3, 4 };

  g_assert_true (add_messages (store, 1, 5, 100'000, NULL));
  assert_claims (store, 10, G_MAXSIZE, 1, 5);
  g_assert_true (drover_store_remove (store, restored_ids, G_N_ELEMENTS (restored_ids), NULL));
  g_clear_object (&store);

  store = try_open_store (NULL, 700'000, NULL);
  g_assert_true (add_messages (store, 6, 4, 100'000, NULL));
  assert_claims (store, 10, G_MAXSIZE, 5, 5);
}

static void
test_failed_write_loses_nothing (void)
{
  g_autoptr (DroverStore) store = open_store ();
  g_autoptr (GError) error = NULL;
  struct rlimit limit;

  g_assert_true (add_messages (store, 1, 3, 1000, NULL));
  signal (SIGXFSZ, SIG_IGN);
  g_assert_no_errno (getrlimit (RLIMIT_FSIZE, &limit));
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 500'000, limit.rlim_max }));

  gboolean is_added = add_messages (store, 4, 10, 100'000, &error);

  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &limit));
  g_assert_false (is_added);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE);
  g_assert_true (add_messages (store, 4, 1, 1000, NULL));
  assert_claims (store, 10, G_MAXSIZE, 1, 4);
}

static GBytes *
read_database (void)
{
  g_autofree char *path = get_test_path ("store.sqlite");
  g_autoptr (GFile) file = g_file_new_for_path (path);

  return g_file_load_bytes (file, NULL, NULL, NULL);
}

static void
assert_refused_and_unchanged (const char *expected_message)
{
  g_autoptr (GBytes) before = read_database ();
  g_autoptr (GError) error = NULL;

  g_assert_null (try_open_store (NULL, G_MAXUINT64, &error));
  assert_contains (error->message, expected_message);

  g_autoptr (GBytes) after = read_database ();

  g_assert_true (g_bytes_equal (before, after));
}

static void
test_unusable_store_is_not_overwritten (void)
{
  g_autofree char *path = get_test_path ("store.sqlite");
  g_autoptr (DroverStore) store = open_store ();

  g_assert_true (add_messages (store, 1, 100, 1000, NULL));
  g_clear_object (&store);

  g_autoptr (GBytes) valid = read_database ();
  gsize size = g_bytes_get_size (valid);
  g_autofree char *damaged = g_memdup2 (g_bytes_get_data (valid, NULL), size);

  execute_sql ("PRAGMA user_version = 2");
  assert_refused_and_unchanged ("is too new: it has format version 2");
  execute_sql ("PRAGMA user_version = 1; PRAGMA application_id = 0");
  assert_refused_and_unchanged ("a database of another program");
  g_assert_true (g_file_set_contents (path, damaged, (gssize) size / 2, NULL));
  assert_refused_and_unchanged ("is damaged");
  memset (damaged + size / 2, 0xff, size / 4);
  g_assert_true (g_file_set_contents (path, damaged, (gssize) size, NULL));
  assert_refused_and_unchanged ("is damaged");
  g_assert_true (g_file_set_contents (path, "notes", -1, NULL));
  assert_refused_and_unchanged ("is damaged");
}

static void
test_damaged_content_affects_only_its_message (void)
{
  g_autoptr (DroverStore) store = open_store ();
  g_autoptr (GError) error = NULL;

  g_assert_true (add_messages (store, 1, 2, 10, NULL));
  execute_sql ("UPDATE contents SET data = (SELECT data FROM contents WHERE id = 2) WHERE id = 1");

  g_autoptr (GPtrArray) messages = claim_messages (store, 10, G_MAXSIZE);

  g_assert_null (drover_stored_message_to_exchange (messages->pdata[0], &error));
  assert_contains (error->message, "stored message 1 is damaged");
  g_assert_cmpint (get_number (messages->pdata[1]), ==, 2);
}

/* Alternately adds a batch, and claims a batch and replaces it with copies. Writes a byte after each addition. */
[[noreturn]] static void
run_writer (gint64 first_number, int progress_descriptor)
{
  DroverStore *store = open_store ();

  for (gint64 number = first_number;; number += BATCH_SIZE)
    {
      g_assert_true (add_messages (store, number, BATCH_SIZE, 1000, NULL));
      g_assert_cmpint (write (progress_descriptor, "+", 1), ==, 1);

      g_autoptr (GPtrArray) claimed = claim_messages (store, BATCH_SIZE / 2, G_MAXSIZE);
      g_autofree gint64 *ids = list_ids (claimed);

      g_assert_true (
          drover_store_replace (store, ids, claimed->len, (DroverStoredMessage **) claimed->pdata, claimed->len, NULL));
    }
}

/* Kills a writer at a random point, and returns the number of batches that it had confirmed. */
static guint
run_and_kill_writer (gint64 first_number)
{
  int descriptors[2], status;
  guint batch_count = 0;
  char byte;

  g_assert_no_errno (pipe (descriptors));

  pid_t pid = fork ();

  g_assert_cmpint (pid, >=, 0);
  if (pid == 0)
    {
      close (descriptors[0]);
      run_writer (first_number, descriptors[1]);
    }

  close (descriptors[1]);
  if (first_number > 0)
    batch_count += read (descriptors[0], &byte, 1) == 1;
  g_usleep (g_test_rand_int_range (0, 20'000));
  g_assert_no_errno (kill (pid, SIGKILL));
  g_assert_cmpint (waitpid (pid, &status, 0), ==, pid);
  g_assert_true (WIFSIGNALED (status) && WTERMSIG (status) == SIGKILL);
  while (read (descriptors[0], &byte, 1) == 1)
    batch_count++;
  close (descriptors[0]);
  return batch_count;
}

static void
test_sigkill_loses_nothing (void)
{
  guint stored_count = 0;

  for (guint round = 0; round < get_test_size (10, 60); round++)
    {
      guint confirmed_count = stored_count + run_and_kill_writer (stored_count) * BATCH_SIZE;
      g_autoptr (DroverStore) store = open_store ();
      g_autoptr (GPtrArray) messages = claim_messages (store, G_MAXUINT, G_MAXSIZE);
      g_autofree gboolean *is_seen = g_new0 (gboolean, messages->len);

      /* The last batch may have been committed without being confirmed. */
      stored_count = messages->len;
      g_assert_true (stored_count == confirmed_count || stored_count == confirmed_count + BATCH_SIZE);
      for (guint i = 0; i < stored_count; i++)
        {
          gint64 number = get_number (messages->pdata[i]);

          g_assert_cmpint (number, <, stored_count);
          g_assert_false (is_seen[number]);
          is_seen[number] = TRUE;
        }
    }
}

/* Claims from the shared store @data and from one of its own, and returns the number of messages. */
static gpointer
claim_until_empty (gpointer data)
{
  g_autoptr (DroverStore) own_store = open_store ();
  guint *total = g_new0 (guint, 1);

  for (guint round = 0;; round++)
    {
      DroverStore *store = round % 2 == 0 ? own_store : data;
      g_autoptr (GPtrArray) messages = claim_messages (store, BATCH_SIZE, G_MAXSIZE);
      g_autofree gint64 *ids = list_ids (messages);

      if (messages->len == 0)
        return total;
      g_assert_true (drover_store_remove (store, ids, messages->len, NULL));
      *total += messages->len;
    }
}

static void
test_concurrent_claims_are_disjoint (void)
{
  g_autoptr (DroverStore) store = open_store ();
  GThread *threads[3];
  guint total = 0;

  g_assert_true (add_messages (store, 0, 15 * BATCH_SIZE, 10, NULL));
  for (gsize i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("claimer", claim_until_empty, store);
  for (gsize i = 0; i < G_N_ELEMENTS (threads); i++)
    {
      g_autofree guint *count = g_thread_join (threads[i]);

      total += *count;
    }

  g_assert_cmpuint (total, ==, 15 * BATCH_SIZE);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/store/sqlite/sigkill-loses-nothing", test_sigkill_loses_nothing);
  g_test_add_func ("/store/sqlite/restores-in-order-and-shrinks", test_restores_in_order_and_shrinks);
  g_test_add_func ("/store/sqlite/claim-is-exclusive-until-close", test_claim_is_exclusive_until_close);
  g_test_add_func ("/store/sqlite/scopes-separate-messages-and-values", test_scopes_separate_messages_and_values);
  g_test_add_func ("/store/sqlite/full-store-rejects-whole-batch", test_full_store_rejects_whole_batch);
  g_test_add_func ("/store/sqlite/partial-restore-frees-space", test_partial_restore_frees_space);
  g_test_add_func ("/store/sqlite/failed-write-loses-nothing", test_failed_write_loses_nothing);
  g_test_add_func ("/store/sqlite/unusable-store-is-not-overwritten", test_unusable_store_is_not_overwritten);
  g_test_add_func ("/store/sqlite/damaged-content-affects-only-its-message",
                   test_damaged_content_affects_only_its_message);
  g_test_add_func ("/store/sqlite/changes-exactly-the-given-ids", test_changes_exactly_the_given_ids);
  g_test_add_func ("/store/sqlite/concurrent-claims-are-disjoint", test_concurrent_claims_are_disjoint);
  return run_store_tests ();
}
