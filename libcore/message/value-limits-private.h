/* The memory that values occupy, and the process-wide limits on values whose size depends on a message. */

#pragma once

#include "message-private.h"

/* The approximate memory that a value needs in a collection, in addition to its text. */
constexpr gsize DROVER_VALUE_OVERHEAD = 64;

/* In bytes; relaxed. They are drover.main.max-value-size and drover.main.max-token-size. */
extern _Atomic gsize drover_max_value_size;
extern _Atomic gsize drover_max_token_size;

gboolean drover_fail_value_size (const char *description, GError **error);
gboolean drover_value_check_limits (DroverValue *self, const char *description, GError **error);
gsize drover_value_get_indirect_size (DroverValue *self);

static inline gboolean
drover_is_value_size_allowed (gsize size)
{
  return G_LIKELY (size <= load_relaxed (&drover_max_value_size));
}

/* @description names the value of @size bytes in the error message. */
static inline gboolean
drover_check_value_size (gsize size, const char *description, GError **error)
{
  return drover_is_value_size_allowed (size) || drover_fail_value_size (description, error);
}

/* Estimates the bytes that @self occupies or, for a file, will occupy once it is read. */
static inline gsize
drover_value_get_size (DroverValue *self)
{
  return G_LIKELY (self->type < DROVER_VALUE_TYPE_FILE) ? self->length
                                                        : self->length + drover_value_get_indirect_size (self);
}

/* Returns 0 for a map of a few short values, which most messages have: the limits on their number bound those. */
static inline gsize
drover_map_get_size (const DroverMap *self)
{
  constexpr guint MAX_UNMEASURED_ENTRIES = 32;
  gsize size = 0;

  if (self == NULL || G_LIKELY (!self->has_large_entry && self->length <= MAX_UNMEASURED_ENTRIES))
    return 0;

  for (guint i = 0; i < self->length; i++)
    size += drover_value_get_size (self->entries[i].value);
  return size;
}

static inline gsize
drover_message_get_size (const DroverMessage *self)
{
  return (self->body != NULL ? drover_value_get_size (self->body) : 0) + drover_map_get_size (self->headers)
         + drover_map_get_size (self->properties) + drover_map_get_size (self->variables);
}
