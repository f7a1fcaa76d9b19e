/* KafkaFetchLimiter: bounds the decompressed size of a fetch.
 *
 * fetch.max.bytes counts compressed bytes, and librdkafka decompresses a whole response at once, so 1 MiB can become
 * gigabytes. The limit therefore starts small, and then follows the ratio that recent responses had. A broker always
 * returns at least one batch, so no limit prevents progress.
 *
 * librdkafka has no call to reconfigure a client. It reads fetch.max.bytes, an int, from the client's configuration for
 * each request, so the property is set there. A version that cached it would keep the configured limit. */

#include "fetch-limiter.h"

constexpr gint16 FETCH_API_KEY = 1;
constexpr gsize MIN_LIMIT = 1024;

/* The limit is at most this multiple of a response that has been measured. */
constexpr double MAX_GROWTH = 4;

static rd_kafka_resp_err_t
on_response (rd_kafka_t *handle, int socket, const char *broker, int32_t broker_id, int16_t api_key,
             int16_t api_version, int32_t correlation_id, size_t size, int64_t round_trip_time,
             rd_kafka_resp_err_t code, void *data)
{
  KafkaFetchLimiter *self = data;
  gsize largest = load_relaxed (&self->largest_response);

  while (api_key == FETCH_API_KEY && size > largest
         && !atomic_compare_exchange_weak (&self->largest_response, &largest, size))
    continue;
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Call it from an `on_new` interceptor. @self must be zeroed, and must outlive @handle. */
void
kafka_fetch_limiter_intercept (KafkaFetchLimiter *self, rd_kafka_t *handle)
{
  rd_kafka_interceptor_add_on_response_received (handle, "drover", on_response, self);
}

static gsize
get_size_property (KafkaFetchLimiter *self, const char *name)
{
  char text[32] = "";

  rd_kafka_conf_get (self->conf, name, text, &(size_t){ sizeof text });
  return g_ascii_strtoull (text, NULL, 10);
}

static void
set_limit (KafkaFetchLimiter *self, double limit)
{
  char text[32];

  g_snprintf (text, sizeof text, "%zu", (gsize) CLAMP (limit, (double) self->min_limit, (double) self->max_limit));
  rd_kafka_conf_set (self->conf, "fetch.max.bytes", text, NULL, 0);
}

/* Call it before the client subscribes. */
void
kafka_fetch_limiter_start (KafkaFetchLimiter *self, rd_kafka_t *handle, gsize target_size)
{
  self->conf = (rd_kafka_conf_t *) rd_kafka_conf (handle);
  self->max_limit = get_size_property (self, "fetch.max.bytes");
  self->min_limit = get_size_property (self, "fetch.min.bytes");
  self->min_limit = MIN (MAX (self->min_limit, MIN_LIMIT), self->max_limit);
  self->target_size = MAX (target_size, self->max_limit);
  set_limit (self, 0);
}

/* @decompressed_size, which must not be 0, is that of the records received since the last call. */
void
kafka_fetch_limiter_update (KafkaFetchLimiter *self, gsize decompressed_size)
{
  gsize largest_response = atomic_exchange_explicit (&self->largest_response, 0, memory_order_relaxed);

  /* A response is measured before its records are queued, so the previous call may have taken its size. */
  if (largest_response > 0)
    self->response_size = largest_response;
  set_limit (self,
             (double) self->response_size * MIN ((double) self->target_size / (double) decompressed_size, MAX_GROWTH));
}
