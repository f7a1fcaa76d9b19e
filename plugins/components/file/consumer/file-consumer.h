#pragma once

#include "../file-options.h"

typedef struct FileConsumer FileConsumer;

FileConsumer *file_consumer_new (DroverEndpoint *endpoint, const FileOptions *options, GError **error);
void file_consumer_free (FileConsumer *self);

/* These implement the DroverEndpointClass functions start, set_intake, get_pending, fetch, reply and acknowledge. */
gboolean file_consumer_start (FileConsumer *self, GError **error);
void file_consumer_set_state (FileConsumer *self, DroverIntake state);
guint file_consumer_get_pending_count (FileConsumer *self);
DroverExchange *file_consumer_fetch (FileConsumer *self, gpointer *ack_handle);
void file_consumer_record_result (FileConsumer *self, gpointer ack_handle, DroverExchange *exchange);
void file_consumer_acknowledge (FileConsumer *self, gpointer ack_handle, const GError *error);
