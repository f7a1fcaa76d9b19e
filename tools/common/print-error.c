/* Prints error messages to standard error. */

#include "print-error.h"

#include <stdio.h>

ExitStatus
print_error (ExitStatus status, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *message = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  g_autofree char *valid = g_utf8_make_valid (message, -1);

  fprintf (stderr, "%s\n", valid);
  return status;
}
