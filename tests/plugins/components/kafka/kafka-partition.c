/* Dispatches, acknowledges and fails the records of a KafkaPartition at random, and compares it with a model. */

#include "../../../../plugins/components/kafka/partition.h"

constexpr guint RECORD_COUNT = 60;
constexpr guint32 SEED_COUNT = 500;

/* Compaction leaves gaps between offsets. */
#define OFFSET(index) (100 + 3 * (gint64) (index))

typedef struct
{
  KafkaPartition *partition;
  GPtrArray *in_flight;
  gboolean is_acknowledged[RECORD_COUNT + 1];
  gboolean is_in_flight[RECORD_COUNT];
  guint failure_counts[RECORD_COUNT];
  guint position; /* the record that the broker would send next */
} Model;

static void
dispatch_next_record (Model *model)
{
  guint index = model->position++;
  KafkaAckHandle *ack_handle = kafka_partition_dispatch_record (model->partition, OFFSET (index));

  /* A record is dispatched exactly if it is new or has failed. */
  g_assert_cmpint (ack_handle == NULL, ==, model->is_acknowledged[index] || model->is_in_flight[index]);
  if (ack_handle == NULL)
    return;

  g_assert_cmpuint (ack_handle->failure_count, ==, model->failure_counts[index]);
  model->is_in_flight[index] = TRUE;
  g_ptr_array_add (model->in_flight, ack_handle);
}

static void
complete_random_record (Model *model, GRand *random)
{
  g_autoptr (GError) error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, "no");
  guint handle_index = g_rand_int_range (random, 0, (int) model->in_flight->len);
  KafkaAckHandle *ack_handle = model->in_flight->pdata[handle_index];
  guint index = (guint) (ack_handle->offset - OFFSET (0)) / 3;
  gboolean has_failed = ack_handle->link.data == NULL;

  /* A failed record's handle is released in a later step, as when a copy of its message is still running. */
  if (!has_failed && g_rand_int_range (random, 0, 5) == 0)
    {
      gboolean was_active = model->partition->state == KAFKA_PARTITION_ACTIVE;

      g_assert_cmpint (kafka_ack_handle_fail (ack_handle, error), ==, was_active);
      g_assert_nonnull (model->partition->failure);
      model->is_in_flight[index] = FALSE;
      model->failure_counts[index]++;
      return;
    }

  model->is_acknowledged[index] |= !has_failed;
  model->is_in_flight[index] &= has_failed;
  kafka_ack_handle_release (g_ptr_array_steal_index (model->in_flight, handle_index));
}

static void
rewind_partition (Model *model)
{
  model->position = (guint) (kafka_partition_get_resume_offset (model->partition) - OFFSET (0) + 2) / 3;
  kafka_partition_begin_replay (model->partition);
}

static void
assert_matches_model (Model *model)
{
  guint first = 0;

  while (model->is_acknowledged[first])
    first++;

  /* The safe offset is that of the first unacknowledged record, or lies in the gap before it. */
  g_assert_cmpint (kafka_partition_get_safe_offset (model->partition), <=, OFFSET (first));
  g_assert_cmpint (kafka_partition_get_safe_offset (model->partition), >, OFFSET (first) - 3);
  g_assert_cmpuint (model->partition->ack_handle_count, ==, model->in_flight->len);
}

static void
test_safe_offset (void)
{
  for (guint32 seed = 0; seed < SEED_COUNT; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (GPtrArray) in_flight = g_ptr_array_new ();
      Model model = { kafka_partition_new (NULL, "topic", 0, OFFSET (0)), in_flight };

      while (model.position < RECORD_COUNT || in_flight->len > 0 || model.partition->state != KAFKA_PARTITION_ACTIVE)
        {
          gboolean is_active = model.partition->state == KAFKA_PARTITION_ACTIVE;

          if (in_flight->len > 0 && g_rand_boolean (random))
            complete_random_record (&model, random);
          else if (!is_active)
            rewind_partition (&model);
          else if (model.position < RECORD_COUNT)
            dispatch_next_record (&model);
          assert_matches_model (&model);
        }

      g_assert_cmpint (kafka_partition_get_safe_offset (model.partition), ==, OFFSET (RECORD_COUNT - 1) + 1);
      g_assert_null (model.partition->failure);
      kafka_partition_unassign (model.partition);
    }
}

static void
test_outlives_assignment (void)
{
  KafkaPartition *partition = kafka_partition_new (NULL, "topic", 0, 0);
  KafkaAckHandle *first = kafka_partition_dispatch_record (partition, 0);
  KafkaAckHandle *second = kafka_partition_dispatch_record (partition, 1);

  kafka_partition_unassign (partition);
  g_assert_false (kafka_ack_handle_release (second));
  g_assert_true (kafka_ack_handle_release (first));
}

static void
test_deleted_record (void)
{
  g_autoptr (GError) error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, "no");
  KafkaPartition *partition = kafka_partition_new (NULL, "topic", 0, 0);
  KafkaAckHandle *first = kafka_partition_dispatch_record (partition, 0);

  kafka_ack_handle_release (kafka_partition_dispatch_record (partition, 1));
  kafka_ack_handle_fail (first, error);
  kafka_ack_handle_release (first);
  kafka_partition_begin_replay (partition);
  g_assert_cmpint (kafka_partition_get_safe_offset (partition), ==, 0);

  /* The replay starts at offset 1, so the broker no longer has the failed record. */
  g_assert_null (kafka_partition_dispatch_record (partition, 1));
  g_assert_cmpint (kafka_partition_get_safe_offset (partition), ==, 2);
  g_assert_null (partition->failure);
  kafka_partition_unassign (partition);
}

static void
test_duplicate_record (void)
{
  /* The log was truncated to three records, so librdkafka has reset the committed offset from 4 to 3. */
  KafkaPartition *partition = kafka_partition_new (NULL, "topic", 0, 4);

  for (gint64 offset = 3; offset <= 4; offset++)
    {
      KafkaAckHandle *ack_handle = kafka_partition_dispatch_record (partition, offset);

      g_assert_nonnull (ack_handle);
      kafka_ack_handle_release (ack_handle);
    }

  g_assert_null (kafka_partition_dispatch_record (partition, 4));
  kafka_partition_unassign (partition);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  /* A deleted record is logged as a warning. */
  g_log_set_always_fatal (G_LOG_FATAL_MASK | G_LOG_LEVEL_CRITICAL);
  g_test_add_func ("/kafka/partition/safe-offset", test_safe_offset);
  g_test_add_func ("/kafka/partition/outlives-assignment", test_outlives_assignment);
  g_test_add_func ("/kafka/partition/deleted-record", test_deleted_record);
  g_test_add_func ("/kafka/partition/duplicate-record", test_duplicate_record);
  return g_test_run ();
}
