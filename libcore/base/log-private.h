#pragma once

#include <drover/base/drover-log.h>

void drover_log_internal (DroverLogLevel level, const char *format, ...) G_GNUC_PRINTF (2, 3);

DroverLogLevel drover_log_get_level (void);

/* Returns text to put before each message of the calling thread, for the caller to free; or NULL. */
typedef char *(*DroverLogPrefixFunc) (void);

void drover_log_set_prefix_func (DroverLogPrefixFunc func);

/* Between these calls, which nest, a line is dropped if its standard stream is blocked. Thread-safe. */
void drover_log_begin_shutdown (void);
void drover_log_end_shutdown (void);
