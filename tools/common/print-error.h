/* Exit statuses and error output, shared by drover and drover-top. */

#pragma once

#include <glib.h>

typedef enum
{
  EXIT_CLEAN = 0,
  EXIT_FAILED = 1,
  EXIT_BAD_INPUT = 2,
  EXIT_ABANDONED = 3, /* the shutdown abandoned work */
} ExitStatus;

/* Prints one line of valid UTF-8 to standard error, and returns @status. A function that returns FALSE on failure can
 * therefore end with `return !print_error (EXIT_BAD_INPUT, …)`. */
ExitStatus print_error (ExitStatus status, const char *format, ...) G_GNUC_PRINTF (2, 3);
