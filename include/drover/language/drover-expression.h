#pragma once

#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

typedef struct _DroverExpression DroverExpression;

#define DROVER_TYPE_EXPRESSION (drover_expression_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_expression_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverExpression *drover_expression_new_simple (const char *text, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExpression *drover_expression_new_condition (const char *text, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExpression *drover_expression_ref (DroverExpression *self);
DROVER_AVAILABLE_IN_0_1
void drover_expression_unref (DroverExpression *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_expression_evaluate (DroverExpression *self, DroverExchange *exchange, DroverValue **result,
                                     GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverExpression, drover_expression_unref)

G_END_DECLS
