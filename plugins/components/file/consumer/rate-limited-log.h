#pragma once

#include <drover/drover.h>

typedef struct RateLimitedLog RateLimitedLog;

RateLimitedLog *rate_limited_log_new (DroverEndpoint *endpoint);
void rate_limited_log_free (RateLimitedLog *self);
void rate_limited_log_warn (RateLimitedLog *self, const char *cause, const char *format, ...) G_GNUC_PRINTF (3, 4);
void rate_limited_log_expire (RateLimitedLog *self, gint64 now);
