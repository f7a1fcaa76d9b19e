/* The interceptors of one pool, in the order of its profile. Constant once the pool exists. */

#pragma once

#include <drover/executor/drover-task-interceptor.h>

typedef struct _DroverInterceptorChain DroverInterceptorChain;

/* Returns @chain, which may be NULL, with a reference to @interceptor appended. */
[[nodiscard]] DroverInterceptorChain *drover_interceptor_chain_append (DroverInterceptorChain *chain,
                                                                       DroverTaskInterceptor *interceptor);
void drover_interceptor_chain_free (DroverInterceptorChain *chain);

/* Calls each `before`, then @func, and then each `after` in reverse. @failure is where @func stores its error, or
 * NULL. */
void drover_interceptor_chain_call (const DroverInterceptorChain *chain, DroverExecutor *pool, const DroverTask *task,
                                    DroverTaskFunc func, gpointer data, GError *const *failure);

/* The same, for a task that has no future. @options may be NULL. */
void drover_interceptor_chain_call_plain (const DroverInterceptorChain *chain, DroverExecutor *pool,
                                          const DroverTaskOptions *options, DroverTaskFunc func, gpointer data);

/* Calls each `rejected`. @chain may be NULL. */
void drover_interceptor_chain_notify_rejected (const DroverInterceptorChain *chain, DroverExecutor *pool,
                                               const DroverTask *task, gboolean runs_on_caller);

/* The same, for a timer that has no DroverTask yet. @options may be NULL. */
void drover_interceptor_chain_notify_timer_rejected (const DroverInterceptorChain *chain, DroverExecutor *pool,
                                                     const DroverTaskOptions *options, DroverTaskFunc func,
                                                     gpointer data);
