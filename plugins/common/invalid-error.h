#pragma once

#include <drover/base/drover-error.h>

/* Sets @error to DROVER_ERROR_INVALID with a formatted message, and returns FALSE. */
static inline gboolean set_invalid_error (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);

static inline gboolean
set_invalid_error (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error, g_error_new_valist (DROVER_ERROR, DROVER_ERROR_INVALID, format, arguments));
  va_end (arguments);
  return FALSE;
}
