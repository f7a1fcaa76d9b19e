#pragma once

#include <drover/executor/drover-executor.h>

G_BEGIN_DECLS

/**
 * DroverRangeFunc:
 * @begin: the first index
 * @end: the index after the last, greater than @begin
 * @data: (closure): the data given with the function
 *
 * The body of a parallel loop, which processes one subrange.
 *
 * Since: 0.2
 */
typedef void (*DroverRangeFunc) (gsize begin, gsize end, gpointer data);

/**
 * DroverFoldFunc: (skip)
 * @begin: the first index
 * @end: the index after the last, greater than @begin
 * @accumulator: the identity, or the result of adjacent lower indexes
 * @data: the data given with the function
 *
 * Appends the values of one subrange to @accumulator.
 *
 * Since: 0.2
 */
typedef void (*DroverFoldFunc) (gsize begin, gsize end, gpointer accumulator, gpointer data);

/**
 * DroverCombineFunc: (skip)
 * @left: an accumulator, which receives the result
 * @right: the accumulator of the indexes that follow; it is not used again, so free anything that it owns
 * @data: the data given with the function
 *
 * Appends @right to @left. It must be associative, and need not be commutative.
 *
 * Since: 0.2
 */
typedef void (*DroverCombineFunc) (gpointer left, gpointer right, gpointer data);

/**
 * DroverVariantRangeFunc:
 * @begin: the first index
 * @end: the index after the last, greater than @begin
 * @data: (closure): the data given with the function
 *
 * Computes the result of one subrange.
 *
 * Returns: (transfer full) (nullable): the result, which may be floating; %NULL fails the reduction
 *
 * Since: 0.2
 */
typedef GVariant *(*DroverVariantRangeFunc) (gsize begin, gsize end, gpointer data);

/**
 * DroverVariantCombineFunc:
 * @left: the result of a subrange
 * @right: the result of the subrange that follows
 * @data: (closure): the data given with the function
 *
 * Combines two results. It must be associative, and need not be commutative.
 *
 * Returns: (transfer full) (nullable): the result of both, which may be floating; %NULL fails the reduction
 *
 * Since: 0.2
 */
typedef GVariant *(*DroverVariantCombineFunc) (GVariant *left, GVariant *right, gpointer data);

DROVER_AVAILABLE_IN_0_2
void drover_parallel_invoke (DroverExecutor *executor, DroverTaskFunc left, gpointer left_data, DroverTaskFunc right,
                             gpointer right_data);
DROVER_AVAILABLE_IN_0_2
gboolean drover_parallel_for (DroverExecutor *executor, gsize begin, gsize end, DroverRangeFunc func, gpointer data,
                              GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_parallel_reduce (DroverExecutor *executor, gsize begin, gsize end, gpointer result,
                                 gconstpointer identity, gsize size, DroverFoldFunc fold, DroverCombineFunc combine,
                                 gpointer data, GCancellable *cancellable, GError **error);

DROVER_AVAILABLE_IN_0_2
void drover_parallel_invoke_full (DroverExecutor *executor, DroverTaskFunc left, gpointer left_data,
                                  DroverTaskFunc right, gpointer right_data, DroverPlacement placement);
DROVER_AVAILABLE_IN_0_2
gboolean drover_parallel_for_full (DroverExecutor *executor, DroverPlacement placement, gsize begin, gsize end,
                                   DroverRangeFunc func, gpointer data, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_2
GVariant *drover_parallel_reduce_variants (DroverExecutor *executor, DroverPlacement placement, gsize begin, gsize end,
                                           GVariant *initial, DroverVariantRangeFunc func, gpointer func_data,
                                           DroverVariantCombineFunc combine, gpointer combine_data,
                                           GCancellable *cancellable, GError **error);

G_END_DECLS
