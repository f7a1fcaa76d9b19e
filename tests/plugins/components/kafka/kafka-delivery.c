/* A send whose first batch is rejected while its second is in flight. A real broker cannot be made to do that on
 * demand, so this uses librdkafka's mock cluster. */

#include <drover/drover.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

constexpr gint16 PRODUCE_API_KEY = 0;

static void
test_refused_first_batch (void)
{
  rd_kafka_conf_t *conf = rd_kafka_conf_new ();

  rd_kafka_conf_set (conf, "log_level", "0", NULL, 0);

  rd_kafka_t *mock_owner = rd_kafka_new (RD_KAFKA_PRODUCER, conf, NULL, 0);
  rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new (mock_owner, 1);
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (DroverValue) item = drover_value_new_text ("record", -1);
  g_autoptr (GError) error = NULL;
  g_autofree char *uri = g_strdup_printf ("kafka:topic?brokers=%s&producerBatchSize=1&recordMetadata=true",
                                          rd_kafka_mock_cluster_bootstraps (cluster));

  rd_kafka_mock_topic_create (cluster, "topic", 1, 1);
  rd_kafka_mock_broker_set_rtt (cluster, 1, 50);
  rd_kafka_mock_push_request_errors (cluster, PRODUCE_API_KEY, 1, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
  drover_exchange_set_body (exchange, drover_value_new_list ((DroverValue *[]){ item, item }, 2));
  g_assert_true (drover_context_start (context, NULL));

  g_autoptr (DroverFuture) future = drover_context_send (context, uri, exchange, NULL, DROVER_UNTIL_RELEASED, NULL);

  /* Either both records have an offset, or the send fails. */
  if (drover_future_wait (future, -1, NULL, &error))
    g_assert_cmpstr (drover_value_get_text (drover_exchange_get_header (exchange, "CamelKafkaRecordMeta")), ==,
                     "[topic-0@0, topic-0@1]");
  else
    g_assert_nonnull (strstr (error->message, "cannot send to the topic"));
  g_test_message ("%s", error != NULL ? error->message : "both were written");

  g_assert_true (drover_context_stop (context, NULL));
  rd_kafka_mock_cluster_destroy (cluster);
  rd_kafka_destroy (mock_owner);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/kafka/delivery/refused-first-batch", test_refused_first_batch);
  return g_test_run ();
}
