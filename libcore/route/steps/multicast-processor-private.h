/* The base of the steps that run branches and merge their results: multicast, split, recipientList and enrich. */

#pragma once

#include "aggregation-strategy-private.h"
#include "route/compiler/step-private.h"
#include "split-tuner-private.h"

#include <drover/route/drover-processor.h>

/* The first member of such a step's structure (Camel: MulticastProcessor). */
typedef struct
{
  DroverStep step;
  gboolean parallel;
  gboolean streaming;
  gboolean stop_on_exception;
  gboolean shares_unit_of_work;
  gboolean synchronous;
  gint64 timeout;
  DroverNode *strategy_name;
  DroverNode *on_prepare_name;
  DroverAggregationStrategy *strategy;
  DroverProcessor *on_prepare;
  const char *default_strategy;
  guint window_size;              /* the maximum number of branches that have started and are not yet merged */
  gboolean has_independent_parts; /* see DROVER_PART_INDEPENDENT */
} DroverMulticastProcessor;

#define DROVER_MULTICAST_OPTIONS                                                                                       \
  DROVER_OPTION ("parallelProcessing", BOOLEAN, DroverMulticastProcessor, parallel, "false",                           \
                 "Whether the branches run concurrently, on a pool"),                                                  \
      DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,                     \
                     "A registered pool, or a profile; it implies parallelProcessing"),                                \
      DROVER_STRATEGY_OPTIONS (DroverMulticastProcessor, strategy_name,                                                \
                               "The strategy that merges the branches' results"),                                      \
      DROVER_OPTION ("streaming", BOOLEAN, DroverMulticastProcessor, streaming, "false",                               \
                     "Whether results are merged in completion order, and parts are read on demand"),                  \
      DROVER_OPTION ("stopOnException", BOOLEAN, DroverMulticastProcessor, stop_on_exception, "false",                 \
                     "Whether a failure skips the branches that have not started"),                                    \
      DROVER_OPTION ("timeout", DURATION, DroverMulticastProcessor, timeout, "0",                                      \
                     "How long to wait for parallel branches before continuing without them; 0 for no limit"),         \
      DROVER_OPTION ("shareUnitOfWork", BOOLEAN, DroverMulticastProcessor, shares_unit_of_work, "false",               \
                     "Whether a branch's failure, even a handled one, propagates to the parent message"),              \
      DROVER_OPTION ("synchronous", BOOLEAN, DroverMulticastProcessor, synchronous, "false",                           \
                     "Whether the consumer waits for parallel branches before it fetches the next message"),           \
      DROVER_OPTION ("onPrepare onPrepareRef", NODE, DroverMulticastProcessor, on_prepare_name, NULL,                  \
                     "A registered processor that is called on each branch before it starts"),                         \
      DROVER_OPTIONS_IGNORED ("parallelAggregate")

typedef struct _DroverMulticastTask DroverMulticastTask;

/* The state of one exchange in such a step (Camel: MulticastTask). A step may append its own state. */
struct _DroverMulticastTask
{
  DroverMulticastProcessor *step;
  DroverExchange *parent; /* NULL once it has been resumed */
  /* Creates the branch with index `started_count`, and clears `has_more` if it is the last. Returns NULL if there is
   * none, with or without setting @error. */
  DroverExchange *(*create_branch) (DroverMulticastTask *self, GError **error);
  void (*clear) (DroverMulticastTask *self); /* frees the step's own state; may be NULL */
  gboolean has_more;
  guint64 started_count;

  /* The remaining fields are private to multicast-processor.c, except that a step may seed `aggregation`. */
  guint64 merged_count;
  guint running_count;  /* branches, and the timer, that have not been taken from `completion_queue` */
  gsize unmerged_bytes; /* the total body size of a streaming step's unmerged branches */
  gboolean has_timed_out;
  DroverExchange **reorder_buffer; /* branches that ended out of order, by index modulo `reorder_capacity` */
  guint reorder_capacity;
  DroverAggregation aggregation;
  DroverExchange *failure; /* the failed branch that record_failure () selected */
  GError *error;           /* from `create_branch`, or from a forced shutdown */
  DroverExchange *timer;   /* for the timeout or, if there is none, for the tuner's next check */
  DroverSuspension *timer_suspension;
  DroverSplitTuner tuner;

  CACHE_LINE_PADDING;
  DroverExchange *_Atomic completion_queue; /* a stack of ended branches; NULL if there is no coordinator */
  CACHE_LINE_PADDING;
  _Atomic gboolean is_cancelled; /* relaxed: branches that have not started are skipped */
  CACHE_LINE_PADDING;
};

gboolean drover_multicast_processor_compile (DroverMulticastProcessor *self, const char *pool_name,
                                             const char *default_strategy, GError **errors);
gboolean drover_multicast_processor_check (DroverStep *step, GError **errors);
void drover_multicast_processor_clear (DroverStep *step);
DroverProgress drover_multicast_task_run (DroverMulticastTask *self, DroverRunQueue *run_queue);
