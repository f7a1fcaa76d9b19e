/* Tests DroverChannel. */

#include "pool-fixture.h"

#include <stdatomic.h>

/* The number of senders, and of receivers. */
constexpr int THREAD_COUNT = 4;

typedef struct
{
  DroverChannel *channel;
  guint32 seed;
  _Atomic guint next_sender_index;
} Transfer;

static guint
get_item_count (void)
{
  return get_test_size (500, 20000);
}

static gint64
choose_timeout (GRand *random)
{
  return g_rand_boolean (random) ? -1 : g_rand_int_range (random, 0, 20);
}

/* An item is its sequence number (from 1) times THREAD_COUNT, plus the index of its sender. */
static gpointer
send_all (gpointer data, GError **error)
{
  Transfer *transfer = data;
  guint sender = atomic_fetch_add (&transfer->next_sender_index, 1);
  g_autoptr (GRand) random = g_rand_new_with_seed (transfer->seed + sender);

  for (guint number = 1; number <= get_item_count ();)
    number += drover_channel_send (transfer->channel, GUINT_TO_POINTER (number * THREAD_COUNT + sender),
                                   choose_timeout (random), NULL, NULL);
  return NULL;
}

static gpointer
receive_all (gpointer data, GError **error)
{
  Transfer *transfer = data;
  g_autoptr (GRand) random = g_rand_new_with_seed (transfer->seed);
  GArray *received = g_array_new (FALSE, FALSE, sizeof (guint));
  guint last_items[THREAD_COUNT] = { 0 };

  for (;;)
    {
      g_autoptr (GError) receive_error = NULL;
      guint item =
          GPOINTER_TO_UINT (drover_channel_receive (transfer->channel, choose_timeout (random), NULL, &receive_error));

      if (g_error_matches (receive_error, G_IO_ERROR, G_IO_ERROR_CLOSED))
        return received;
      if (item == 0)
        continue;
      g_assert_no_error (receive_error);
      g_assert_cmpuint (item, >, last_items[item % THREAD_COUNT]);
      last_items[item % THREAD_COUNT] = item;
      g_array_append_val (received, item);
    }
}

static void
check_transfer (PoolFixture *fixture, guint capacity)
{
  g_autoptr (DroverChannel) channel = drover_channel_new (capacity, NULL);
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  Transfer transfer = { channel, g_test_rand_int () };
  DroverFuture *senders[THREAD_COUNT - 1];
  DroverFuture *receivers[THREAD_COUNT];

  for (int i = 0; i < THREAD_COUNT; i++)
    receivers[i] = fixture_submit (fixture, receive_all, &transfer);
  for (int i = 0; i < THREAD_COUNT - 1; i++)
    senders[i] = fixture_submit (fixture, send_all, &transfer);
  send_all (&transfer, NULL);
  for (int i = 0; i < THREAD_COUNT - 1; i++)
    join_future (senders[i]);
  drover_channel_close (channel);

  for (int i = 0; i < THREAD_COUNT; i++)
    {
      g_autoptr (GArray) received = join_future (receivers[i]);

      for (guint j = 0; j < received->len; j++)
        g_assert_true (g_hash_table_add (seen, GUINT_TO_POINTER (g_array_index (received, guint, j))));
    }
  g_assert_cmpuint (g_hash_table_size (seen), ==, THREAD_COUNT * get_item_count ());
}

static void
test_each_item_arrives_once (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new (factory, -1, "carriers", 3, NULL);

  check_transfer (&fixture, 0);
  check_transfer (&fixture, 1);
  check_transfer (&fixture, g_test_rand_int_range (2, 40));
}

static gpointer
send_one (gpointer channel, GError **error)
{
  drover_channel_send (channel, channel, -1, NULL, error);
  return NULL;
}

static gpointer
receive_one (gpointer channel, GError **error)
{
  return drover_channel_receive (channel, -1, NULL, error);
}

static void
test_close_wakes_waiters (gconstpointer factory)
{
  g_autoptr (DroverChannel) full = drover_channel_new (1, NULL);
  g_autoptr (DroverChannel) empty = drover_channel_new (1, NULL);
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  DroverFuture *sender;
  DroverFuture *receiver;

  join_future (fixture_submit (&fixture, send_one, full));
  sender = fixture_submit (&fixture, send_one, full);
  receiver = fixture_submit (&fixture, receive_one, empty);
  fixture_wait_until_idle (&fixture);
  drover_channel_close (full);
  drover_channel_close (empty);
  assert_future_fails (sender, G_IO_ERROR_CLOSED);
  assert_future_fails (receiver, G_IO_ERROR_CLOSED);

  g_assert_true (join_future (fixture_submit (&fixture, receive_one, full)) == full);
  assert_future_fails (fixture_submit (&fixture, receive_one, full), G_IO_ERROR_CLOSED);
  assert_future_fails (fixture_submit (&fixture, send_one, full), G_IO_ERROR_CLOSED);
}

static void
count_free (gpointer counter)
{
  ++*(guint *) counter;
}

static void
test_capacity (void)
{
  DroverChannel *channel = drover_channel_new (3, count_free);
  g_autoptr (GError) error = NULL;
  guint freed = 0;

  for (int i = 0; i < 3; i++)
    g_assert_true (drover_channel_send (channel, &freed, 0, NULL, NULL));
  g_assert_false (drover_channel_send (channel, &freed, 0, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  g_assert_nonnull (drover_channel_receive (channel, 0, NULL, NULL));
  drover_channel_unref (channel);
  g_assert_cmpuint (freed, ==, 2);
}

static gpointer
loop_without_waiting (gpointer started, GError **error)
{
  g_autoptr (DroverChannel) channel = drover_channel_new (1, NULL);

  send_one (started, error);
  while (drover_channel_send (channel, channel, -1, NULL, error) && receive_one (channel, error) != NULL)
    continue;
  return NULL;
}

static void
test_cancel_ends_a_busy_loop (gconstpointer factory)
{
  g_autoptr (DroverChannel) started = drover_channel_new (1, NULL);
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  DroverFuture *future = fixture_submit (&fixture, loop_without_waiting, started);

  receive_one (started, NULL);
  drover_future_cancel (future);
  assert_future_fails (future, G_IO_ERROR_CANCELLED);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/channel/is-bounded-and-frees-remaining-items", test_capacity);
  add_test_for_both_thread_kinds ("channel/each-item-arrives-once-and-in-order", test_each_item_arrives_once);
  add_test_for_both_thread_kinds ("channel/closing-wakes-waiters-and-keeps-items", test_close_wakes_waiters);
  add_test_for_both_thread_kinds ("channel/cancelling-ends-a-loop-that-never-waits", test_cancel_ends_a_busy_loop);
  return g_test_run ();
}
