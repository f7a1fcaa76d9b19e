/* The parallel calls of language bindings, whose functions may need a kernel thread's stack or the caller's thread. */

#include "team-private.h"

#include <drover/executor/drover-blocking.h>

typedef struct
{
  DroverPlacement placement;
  DroverTaskFunc func;
  gpointer data;
} PlacedTask;

typedef struct
{
  DroverPlacement placement;
  DroverRangeFunc func;
  gpointer data;
  gsize begin, end;
} PlacedRange;

/* Constant, but for `has_failed`. */
typedef struct
{
  DroverPlacement placement;
  DroverVariantRangeFunc func;
  gpointer func_data;
  DroverVariantCombineFunc combine;
  gpointer combine_data;
  _Atomic gboolean has_failed; /* relaxed; a function has returned NULL, so the remaining calls are skipped */
} Reduction;

/* Appends a subrange, or else `right`, to an accumulator, which is NULL while it is empty. */
typedef struct
{
  Reduction *reduction;
  GVariant **accumulator;
  GVariant *right; /* owned */
  gsize begin, end;
} ReductionStep;

static gpointer
call_task (gpointer data, GError **error)
{
  PlacedTask *task = data;

  task->func (task->data);
  return NULL;
}

static void
run_placed_task (gpointer data)
{
  if (((PlacedTask *) data)->placement == DROVER_PLACEMENT_ANYWHERE)
    call_task (data, NULL);
  else
    drover_run_blocking (call_task, data, NULL);
}

/**
 * drover_parallel_invoke_full: (rename-to drover_parallel_invoke)
 * @executor: the pool whose threads may help
 * @left: (scope call) (closure left_data): the first function
 * @left_data: for @left
 * @right: (scope call) (closure right_data): the second function
 * @right_data: for @right
 * @placement: where the functions may run. With %DROVER_PLACEMENT_MAIN_CONTEXT, the caller runs one after the other.
 *
 * Calls both functions, possibly in parallel, and returns when both have returned. It is drover_parallel_invoke() for
 * functions that must run on a certain kind of thread. @placement is last because PyGObject cannot pass two functions
 * if the data of one is the last argument.
 *
 * Since: 0.2
 */
void
drover_parallel_invoke_full (DroverExecutor *executor, DroverTaskFunc left, gpointer left_data, DroverTaskFunc right,
                             gpointer right_data, DroverPlacement placement)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (executor));
  g_return_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT);
  g_return_if_fail (left != NULL);
  g_return_if_fail (right != NULL);

  PlacedTask left_task = { placement, left, left_data }, right_task = { placement, right, right_data };

  if (placement != DROVER_PLACEMENT_MAIN_CONTEXT)
    drover_parallel_invoke (executor, run_placed_task, &left_task, run_placed_task, &right_task);
  else
    {
      run_placed_task (&left_task);
      run_placed_task (&right_task);
    }
}

static void
call_range (gpointer data)
{
  PlacedRange *range = data;

  range->func (range->begin, range->end, range->data);
}

static void
run_placed_range (gsize begin, gsize end, gpointer data)
{
  PlacedRange range = *(PlacedRange *) data;

  range.begin = begin;
  range.end = end;
  run_placed_task (&(PlacedTask){ range.placement, call_range, &range });
}

/**
 * drover_parallel_for_full: (rename-to drover_parallel_for)
 * @executor: the pool whose threads may help
 * @placement: where @func may run. With %DROVER_PLACEMENT_MAIN_CONTEXT, the caller runs the whole range in one call.
 * @begin: the first index
 * @end: the index after the last
 * @func: (scope call) (closure data): called for disjoint subranges that cover the range
 * @data: for @func
 * @cancellable: (nullable): stops the loop, as the cancellation of the running task also does
 * @error: %G_IO_ERROR_CANCELLED
 *
 * Runs a loop in parallel, and returns when every call of @func has returned. It is drover_parallel_for() for a
 * function that must run on a certain kind of thread.
 *
 * Returns: whether the whole range was processed
 *
 * Since: 0.2
 */
gboolean
drover_parallel_for_full (DroverExecutor *executor, DroverPlacement placement, gsize begin, gsize end,
                          DroverRangeFunc func, gpointer data, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (executor), FALSE);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  PlacedRange range = { placement, func, data };

  if (placement != DROVER_PLACEMENT_MAIN_CONTEXT)
    return drover_parallel_for (executor, begin, end, run_placed_range, &range, cancellable, error);

  if (begin < end && drover_loop_check_cancelled (cancellable, NULL))
    run_placed_range (begin, end, &range);
  return drover_loop_check_cancelled (cancellable, error);
}

static GVariant *
take_result (Reduction *self, GVariant *result)
{
  if (result != NULL)
    return g_variant_take_ref (result);

  store_relaxed (&self->has_failed, TRUE);
  return NULL;
}

static void
call_reduction_step (gpointer data)
{
  ReductionStep *step = data;
  Reduction *self = step->reduction;
  g_autoptr (GVariant) left = g_steal_pointer (step->accumulator);
  g_autoptr (GVariant) right = step->right;

  if (step->begin < step->end && !load_relaxed (&self->has_failed))
    right = take_result (self, self->func (step->begin, step->end, self->func_data));

  if (left == NULL || right == NULL)
    *step->accumulator = left != NULL ? g_steal_pointer (&left) : g_steal_pointer (&right);
  else if (!load_relaxed (&self->has_failed))
    *step->accumulator = take_result (self, self->combine (left, right, self->combine_data));
}

static void
run_reduction_step (ReductionStep step)
{
  run_placed_task (&(PlacedTask){ step.reduction->placement, call_reduction_step, &step });
}

static void
fold_variants (gsize begin, gsize end, gpointer accumulator, gpointer reduction)
{
  run_reduction_step ((ReductionStep){ reduction, accumulator, NULL, begin, end });
}

static void
combine_variants (gpointer left, gpointer right, gpointer reduction)
{
  run_reduction_step ((ReductionStep){ reduction, left, *(GVariant **) right });
}

/**
 * drover_parallel_reduce_variants: (rename-to drover_parallel_reduce)
 * @executor: the pool whose threads may help
 * @placement: where the functions may run. With %DROVER_PLACEMENT_MAIN_CONTEXT, the caller runs the whole range.
 * @begin: the first index
 * @end: the index after the last
 * @initial: the leftmost operand, and so the result of an empty range; it is consumed if it is floating
 * @func: (scope call) (closure func_data): computes the result of a subrange
 * @func_data: for @func
 * @combine: (scope call) (closure combine_data): combines the results of two adjacent subranges
 * @combine_data: for @combine
 * @cancellable: (nullable): stops the loop, as the cancellation of the running task also does
 * @error: %G_IO_ERROR_CANCELLED; or %DROVER_ERROR_FAILED if a function returned %NULL, as it does when it raises an
 *   exception in a language binding
 *
 * Computes results for disjoint subranges in parallel, and combines them in the order of their indexes. It is
 * drover_parallel_reduce() for language bindings.
 *
 * Returns: (transfer full): the result, or %NULL
 *
 * Since: 0.2
 */
GVariant *
drover_parallel_reduce_variants (DroverExecutor *executor, DroverPlacement placement, gsize begin, gsize end,
                                 GVariant *initial, DroverVariantRangeFunc func, gpointer func_data,
                                 DroverVariantCombineFunc combine, gpointer combine_data, GCancellable *cancellable,
                                 GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (executor), NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);
  g_return_val_if_fail (initial != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (combine != NULL, NULL);

  Reduction reduction = { placement, func, func_data, combine, combine_data };
  g_autoptr (GVariant) result = g_variant_ref_sink (initial);
  g_autoptr (GVariant) range_result = NULL;

  if (placement == DROVER_PLACEMENT_MAIN_CONTEXT)
    {
      if (drover_loop_check_cancelled (cancellable, NULL))
        fold_variants (begin, end, &range_result, &reduction);
      if (!drover_loop_check_cancelled (cancellable, error))
        return NULL;
    }
  else if (!drover_parallel_reduce (executor, begin, end, &range_result, NULL, sizeof (GVariant *), fold_variants,
                                    combine_variants, &reduction, cancellable, error))
    return NULL;

  run_reduction_step ((ReductionStep){ &reduction, &result, g_steal_pointer (&range_result) });
  if (!load_relaxed (&reduction.has_failed))
    return g_steal_pointer (&result);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_FAILED,
                       "a function of the parallel reduction returned no value");
  return NULL;
}
