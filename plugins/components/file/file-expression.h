#pragma once

#include "file-options.h"

gboolean file_expression_has_functions (const char *source);
gboolean file_expression_compile (const char *source, DroverExpression **expression, GError **error);
gboolean file_expression_compile_move (const char *source, DroverExpression **expression, GError **error);
char *file_expression_evaluate (DroverExpression *expression, DroverExchange *exchange, GError **error);
char *file_expression_evaluate_move (DroverExpression *expression, const FileOptions *options, DroverExchange *exchange,
                                     const char *path, GError **error);
