#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverLogLevel:
 * @DROVER_LOG_LEVEL_TRACE: fine-grained diagnostics
 * @DROVER_LOG_LEVEL_DEBUG: diagnostics
 * @DROVER_LOG_LEVEL_INFO: normal progress
 * @DROVER_LOG_LEVEL_WARN: a condition that may need attention
 * @DROVER_LOG_LEVEL_ERROR: a failure
 * @DROVER_LOG_LEVEL_OFF: never logged
 *
 * The log levels, as named in route files.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_LOG_LEVEL_TRACE,
  DROVER_LOG_LEVEL_DEBUG,
  DROVER_LOG_LEVEL_INFO,
  DROVER_LOG_LEVEL_WARN,
  DROVER_LOG_LEVEL_ERROR,
  DROVER_LOG_LEVEL_OFF,
} DroverLogLevel;

DROVER_AVAILABLE_IN_0_1
void drover_log_set_level (DroverLogLevel level);
DROVER_AVAILABLE_IN_0_1
gboolean drover_log_is_enabled (DroverLogLevel level);
DROVER_AVAILABLE_IN_0_1
void drover_log_text (DroverLogLevel level, const char *logger, const char *text, gssize length);
DROVER_AVAILABLE_IN_0_1
void drover_log (DroverLogLevel level, const char *logger, const char *format, ...) G_GNUC_PRINTF (3, 4);
DROVER_AVAILABLE_IN_0_2
void drover_log_declare_nonblocking_writer (void);

G_END_DECLS
