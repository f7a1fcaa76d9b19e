/* Steps, their classes, and their compilation into chains. */

#pragma once

#include "config/option-private.h"
#include "lifecycle/shutdown/shutdown-flush-private.h"
#include "route/runtime/routing-loop-private.h"
#include "step-pool-private.h"

#include <drover/language/drover-expression.h>

typedef enum
{
  DROVER_STEP_PLAIN = 0,
  DROVER_STEP_EXPRESSION = 1 << 0,     /* it has an expression, which gives a value */
  DROVER_STEP_PREDICATE = 1 << 1,      /* it has an expression, which is a condition */
  DROVER_STEP_BLOCK = 1 << 2,          /* it contains steps: those under `steps`, or else those that follow it */
  DROVER_STEP_INSTANT = 1 << 3,        /* it never waits, so its start time is not recorded */
  DROVER_STEP_NO_REDELIVERY = 1 << 4,  /* like a block, it is not redelivered, though its nested steps may be */
  DROVER_STEP_REPEATS = 1 << 5,        /* it can repeat its steps without bound, so its route is not non-blocking */
  DROVER_STEP_HANDLES_ERRORS = 1 << 6, /* it handles errors of its steps, so their sends are confirmed synchronously */
  DROVER_STEP_TOP_LEVEL = 1 << 7,      /* it may be a top-level item of a file, and then applies to all its routes */
  DROVER_STEP_REENTRANT = 1 << 8,      /* `run` only pushes a frame, so a restored exchange can resume in its steps */
  DROVER_STEP_SENDS_COPY = 1 << 9,     /* its helper sends an asynchronous copy, which `run` can send again */
} DroverStepFlags;

/* A kind of step: all that is needed to parse, check, run and document it. Only `run` is a required function. */
typedef struct
{
  const char *name;
  const char *summary;
  const DroverOption *options;
  gsize size;
  DroverStepFlags flags;
  /* For a step whose options decide whether its expression is a condition. */
  gboolean (*expects_predicate) (DroverStep *step);
  /* Called at load, once the options are read and `next` is known. */
  gboolean (*compile) (DroverStep *step, GError **errors);
  /* Called for every route once all of its steps are compiled, whether or not it has one of this class. */
  void (*link_route) (DroverRoute *route);
  /* Called before a start, when the registry and the profiles are complete. */
  gboolean (*check) (DroverStep *step, GError **errors);
  DroverProgress (*run) (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue);
  /* For a step in its route's `stateful_steps`. Returns whether it had aggregates that @action applies to. */
  gboolean (*flush) (DroverStep *step, DroverShutdown *shutdown, DroverFlushAction action);
  /* With `flush`: returns the stored @member to the group of @key, which times out in @remaining_time µs unless that is
   * negative. It may fail @member. Called in the main context. */
  void (*restore) (DroverStep *step, DroverExchange *member, const char *key, gint64 remaining_time);
  void (*clear) (DroverStep *step);
} DroverStepClass;

/* The step definitions in `list`, from index `start` on. */
typedef struct
{
  DroverNode *list;
  guint start;
} DroverBlock;

/* The first member of each class's own structure. A step does not change once its route has started. */
struct _DroverStep
{
  DroverProgress (*run) (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue);
  DroverStep *next;
  gboolean may_wait;        /* its class lacks DROVER_STEP_INSTANT */
  gboolean is_non_blocking; /* except on errors, it and its frames neither block nor call application code */
  gboolean is_guarded;      /* the routing loop passes its failure to the route's error handler */
  DroverExpression *expression;

  const DroverStepClass *klass;
  DroverRoute *route;
  DroverNode *location;
  DroverNode *definition; /* borrowed, and valid only while the step is compiled */
  DroverBlock block;
  DroverStepPool pool;
  char *id;
  char *description;
  gboolean disabled;
  DroverNode *steps;
  DroverStep *owner; /* for a helper: the step that it does part of the work of */

  /* These identify the step in a store. Both are 0 for a step with no definition. */
  guint64 digest;           /* of its definition, without its nested steps */
  guint64 preceding_digest; /* of the definitions before it in its route */
};

/* Every class that a route file can name, ending with NULL. route/steps/step-registry.c defines it, and it is the only
 * symbol of that directory that other directories use. */
extern const DroverStepClass *const drover_step_classes[];

/* The options common to all steps. */
extern const DroverOption drover_step_options[];

DroverStep *drover_step_new (DroverRoute *route, const DroverStepClass *klass, DroverNode *location,
                             DroverNode *definition);
DroverStep *drover_step_new_helper (DroverStep *owner, const DroverStepClass *klass);
gboolean drover_step_compile (DroverStep *self, GError **errors);
gboolean drover_step_check (DroverStep *self, GError **errors);
DroverProgress drover_step_skip (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue);
void drover_step_free (DroverStep *self);

gboolean drover_block_compile (DroverRoute *route, DroverBlock block, DroverStep *after, DroverStep **first,
                               GPtrArray *branches, GError **errors);
gboolean drover_block_compile_unguarded (DroverRoute *route, DroverBlock block, DroverStep **first, GPtrArray *branches,
                                         GError **errors);

/* Digests are 64-bit FNV-1a hashes. Stores contain them, so the function must not change. */
constexpr guint64 DROVER_DIGEST_INIT = 0xcbf29ce484222325;

static inline guint64
drover_digest_add (guint64 digest, const char *bytes, gsize length)
{
  for (gsize i = 0; i < length; i++)
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot read an integer's bytes */
    digest = (digest ^ (guint8) bytes[i]) * 0x100000001b3;
  return digest;
}

static inline DroverExecutor *
drover_step_get_pool (DroverStep *self)
{
  return atomic_load (&self->pool.executor);
}
