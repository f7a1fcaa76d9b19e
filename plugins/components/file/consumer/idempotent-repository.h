#pragma once

#include "file-record-table.h"
#include "rate-limited-log.h"

typedef struct IdempotentRepository IdempotentRepository;

IdempotentRepository *idempotent_repository_new (const FileOptions *options, FileRecordTable *records,
                                                 RateLimitedLog *log, GError **error);
void idempotent_repository_free (IdempotentRepository *self);
gboolean idempotent_repository_contains (IdempotentRepository *self, const FileRecord *record);
void idempotent_repository_add (IdempotentRepository *self, DroverExchange *exchange);
