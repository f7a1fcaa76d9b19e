#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

#define DROVER_ERROR (drover_error_quark ())

/**
 * DroverError:
 * @DROVER_ERROR_FAILED: a task, step or callback failed
 * @DROVER_ERROR_INVALID: a setting, file or expression is invalid
 * @DROVER_ERROR_NOT_FOUND: no object has the requested name
 * @DROVER_ERROR_PLUGIN: a plugin file exists, but cannot be loaded or used
 * @DROVER_ERROR_REJECTED: a pool or queue is full
 * @DROVER_ERROR_SHUT_DOWN: a pool, route or context no longer accepts work
 * @DROVER_ERROR_ABANDONED: a shutdown abandoned the work
 *
 * The error codes of %DROVER_ERROR. A cancellation is %G_IO_ERROR_CANCELLED, and a timeout %G_IO_ERROR_TIMED_OUT.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_ERROR_FAILED,
  DROVER_ERROR_INVALID,
  DROVER_ERROR_NOT_FOUND,
  DROVER_ERROR_PLUGIN,
  DROVER_ERROR_REJECTED,
  DROVER_ERROR_SHUT_DOWN,
  DROVER_ERROR_ABANDONED,
} DroverError;

DROVER_AVAILABLE_IN_0_1
GQuark drover_error_quark (void);
DROVER_AVAILABLE_IN_0_1
char *drover_describe_unknown (const char *kind, const char *name, const char *const *valid_names);
DROVER_AVAILABLE_IN_0_1
gboolean drover_ensure_error (gboolean succeeded, GError **error, const char *callee_name);

G_END_DECLS
