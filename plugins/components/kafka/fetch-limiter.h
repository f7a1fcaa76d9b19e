#pragma once

#include "kafka-endpoint.h"

#include <internal/atomic.h>

/* Adapts the size of a client's fetches to the compression ratio of its records. Sizes are in bytes. */
typedef struct
{
  _Atomic gsize largest_response; /* relaxed: of the fetch responses since the last update; broker threads write it */

  /* Only the client thread uses these. */
  rd_kafka_conf_t *conf;
  gsize response_size; /* the latest `largest_response` that was not 0 */
  gsize min_limit;
  gsize max_limit;
  gsize target_size; /* of one response, once it is decompressed */
} KafkaFetchLimiter;

void kafka_fetch_limiter_intercept (KafkaFetchLimiter *self, rd_kafka_t *handle);
void kafka_fetch_limiter_start (KafkaFetchLimiter *self, rd_kafka_t *handle, gsize target_size);
void kafka_fetch_limiter_update (KafkaFetchLimiter *self, gsize decompressed_size);
