/* The layout of an exchange. The routing layer's state is embedded as plain data, so that it needs no allocation. */

#pragma once

#include "completion-state-private.h"
#include "execution-state-private.h"
#include "message-private.h"
#include "outcome-private.h"
#include "root-state-private.h"

#include <internal/spin-lock.h>

constexpr gsize DROVER_ID_LENGTH = 32;

/* The position of a branch in its multicast or split. Written by route/steps/multicast-processor.c. */
typedef struct
{
  guint64 index;
  gsize body_size; /* of its initial body, if that counts towards the streaming window */
} DroverBranchState;

/*
 * One thread at a time runs an exchange, and passes it on through a pool or a claimed suspension. That thread reads
 * `message` freely, but changes it under `message_lock`, so that a forced shutdown can copy it while a step is running.
 *
 * A *root* is an exchange that a route has admitted and tracks. A *branch* of a multicast has its parent's root.
 */
struct _DroverExchange
{
  _Atomic int ref_count;
  SpinLock message_lock;
  DroverMessage message;
  _Atomic guint64 id; /* relaxed; 0 until drover_exchange_get_number () assigns it */
  DroverOutcome outcome;
  DroverExchange *original; /* a copy made at admission, if any route uses the original message */
  gboolean expects_reply;
  gboolean was_queued; /* on the snapshot of an abandoned message: no route had admitted it, so none has counted it */

  DroverExecutionState execution;
  DroverExchange *root;   /* borrowed; NULL until a route runs it */
  DroverExchange *parent; /* borrowed; NULL unless it is a branch */
  DroverBranchState branch;
  DroverCompletionState completion;
  DroverRootState root_state; /* used only if `root` is this exchange */
};

static_assert (sizeof (DroverExchange) <= 7 * CACHE_LINE_SIZE, "every new exchange writes all of its cache lines");

static inline void
drover_exchange_wait_for_message_lock (guint attempt)
{
  g_thread_yield ();
}

/* Only a forced shutdown contends for this lock, and briefly, so a spin lock is cheaper than a mutex. */
static inline void
drover_exchange_lock (DroverExchange *self)
{
  spin_lock (&self->message_lock, drover_exchange_wait_for_message_lock);
}

static inline void
drover_exchange_unlock (DroverExchange *self)
{
  spin_unlock (&self->message_lock);
}

static inline void
drover_exchange_add_step_state_locked (DroverExchange *self, DroverStepState state)
{
  store_relaxed (&self->execution.step_state, load_relaxed (&self->execution.step_state) | state);
}

static inline void
drover_exchange_add_step_state (DroverExchange *self, DroverStepState state)
{
  drover_exchange_lock (self);
  drover_exchange_add_step_state_locked (self, state);
  drover_exchange_unlock (self);
}

/* Locks @self in order to change its message. */
static inline void
drover_exchange_lock_message (DroverExchange *self)
{
  drover_exchange_lock (self);
  drover_exchange_add_step_state_locked (self, DROVER_STEP_STATE_CHANGED);
}

static inline void
drover_exchange_unlock_message (DroverExchange *self)
{
  drover_exchange_unlock (self);
}

/* Fills @saved with new references to the body and the maps of @self. */
static inline void
drover_exchange_save_message (DroverExchange *self, DroverMessage *saved)
{
  *saved = (DroverMessage) { drover_value_ref (self->message.body), drover_map_ref (self->message.headers),
                             drover_map_ref (self->message.properties), drover_map_ref (self->message.variables) };
}

/* Gives a new exchange, which no other thread can access yet, the id of the exchange that it represents. */
static inline void
drover_exchange_set_number (DroverExchange *self, guint64 number)
{
  store_relaxed (&self->id, number);
}

/* Like drover_exchange_set_body () without the lock, for a new exchange that no other thread can access yet. */
static inline void
drover_exchange_init_body (DroverExchange *self, DroverValue *body)
{
  drover_value_unref (self->message.body);
  self->message.body = body;
}

/* Like drover_exchange_put_property () without the lock, for a new exchange that no other thread can access yet. */
static inline void
drover_exchange_init_property (DroverExchange *self, DroverValue *name, DroverValue *value)
{
  drover_map_set (&self->message.properties, name, value, FALSE);
}

/* The functions below are the inline part of outcome-private.h; they need the layout of the exchange. */

/* Returns a `GError **` argument through which a failing call fails @self. */
static inline GError **
drover_exchange_get_error_location (DroverExchange *self)
{
  return &self->outcome.error;
}

/* Removes the error of @self and returns it, or NULL. */
[[nodiscard]] static inline GError *
drover_exchange_steal_error (DroverExchange *self)
{
  return g_steal_pointer (&self->outcome.error);
}

/* Frees the error of @self, and the record of the step that set it. */
static inline void
drover_exchange_clear_failure (DroverExchange *self)
{
  g_clear_error (&self->outcome.error);
  g_clear_pointer (&self->outcome.failed_at, g_free);
}

static inline void
drover_exchange_set_exhausted (DroverExchange *self, bool is_exhausted)
{
  self->outcome.is_exhausted = is_exhausted;
}

static inline void
drover_exchange_suppress_failure_log (DroverExchange *self)
{
  self->outcome.is_log_suppressed = true;
}

DroverExchange *drover_exchange_snapshot (DroverExchange *self);
guint64 drover_exchange_get_number (DroverExchange *self);
void drover_exchange_write_id (DroverExchange *self, char *id);
