#pragma once

#include "file-options.h"

typedef struct FileProducer FileProducer;

FileProducer *file_producer_new (DroverEndpoint *endpoint, const FileOptions *options, GError **error);
void file_producer_free (FileProducer *self);
gboolean file_producer_write (FileProducer *self, DroverExchange *exchange, GError **error);
