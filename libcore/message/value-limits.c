/* The memory that values occupy, and the process-wide limits on values whose size depends on a message. */

#include "value-limits-private.h"

#include "exchange-private.h"

#include <drover/base/drover-error.h>

constexpr guint MAX_LIST_DEPTH = 256;

_Atomic gsize drover_max_value_size = 1 << 30;
_Atomic gsize drover_max_token_size = 128 << 20;

/* Sets @error, and returns FALSE. */
gboolean
drover_fail_value_size (const char *description, GError **error)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
               "%s would need more than %zu bytes of memory (drover.main.max-value-size)", description,
               load_relaxed (&drover_max_value_size));
  return FALSE;
}

/* Checks the size and the nesting depth of @self, a computed value or NULL. */
gboolean
drover_value_check_limits (DroverValue *self, const char *description, GError **error)
{
  if (self == NULL || self->list_depth <= MAX_LIST_DEPTH)
    return self == NULL || drover_check_value_size (self->length, description, error);

  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "%s has lists that are nested more than %u levels deep",
               description, MAX_LIST_DEPTH);
  return FALSE;
}

/* Estimates the bytes that @self refers to, in constant time. */
gsize
drover_value_get_indirect_size (DroverValue *self)
{
  switch (self->type)
    {
    case DROVER_VALUE_TYPE_FILE:
      /* A file that exceeds the limit can only be streamed. */
      return drover_is_value_size_allowed (self->file->size) ? self->file->size : 0;
    case DROVER_VALUE_TYPE_LIST:
      /* The text of a list contains that of its items. */
      return self->length + self->items->len * DROVER_VALUE_OVERHEAD;
    case DROVER_VALUE_TYPE_MESSAGE:
      return sizeof (DroverExchange) + (self->message->message.body != NULL ? self->message->message.body->length : 0);
    default:
      return 0;
    }
}
