#pragma once

#include "message/value-private.h"

#include <drover/language/drover-expression.h>

/* A lazy iterator over the parts of a value. It is not thread-safe: only one thread at a time may use it. */
typedef struct _DroverPartIterator DroverPartIterator;

struct _DroverPartIterator
{
  /* Returns a new reference to the next part. Returns NULL at the end, or with @error set. */
  DroverValue *(*next) (DroverPartIterator *self, GError **error);
  void (*free) (DroverPartIterator *self);
};

DroverPartIterator *drover_part_iterator_new_list (DroverValue *value);
DroverPartIterator *drover_part_iterator_new_delimited (DroverValue *value, const char *delimiter, GError **error);
DroverPartIterator *drover_part_iterator_new_for_expression (DroverExpression *expression, DroverExchange *exchange,
                                                             const char *delimiter, GError **error);

/* Returns FALSE at the end, or with @error set. */
static inline gboolean
drover_part_iterator_next (DroverPartIterator *self, DroverValue **part, GError **error)
{
  return (*part = self->next (self, error)) != NULL;
}

static inline void
drover_part_iterator_free (DroverPartIterator *self)
{
  self->free (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverPartIterator, drover_part_iterator_free)
