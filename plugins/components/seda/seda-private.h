#pragma once

#include "prefetch-buffer.h"
#include "wakeup-coalescer.h"

#include <drover/drover-unstable.h>
#include <drover/drover.h>

constexpr guint SEDA_DEFAULT_SIZE = 1000;

#define DROVER_TYPE_SEDA_REGISTRY (drover_seda_registry_get_type ())
G_DECLARE_FINAL_TYPE (DroverSedaRegistry, drover_seda_registry, DROVER, SEDA_REGISTRY, GObject)

/*
 * One named queue. Its `lock` guards the messages, and is the only lock that a send or a fetch takes while the queue is
 * not full. The registry's lock guards the waiting senders, because deadlock detection reads those of every queue.
 *
 * Lock order: the registry's lock, `lock`, `wake_lock`.
 *
 * While `n_waiting` is not 0, a new sender waits too, so that messages are queued in the order of sending.
 */
typedef struct
{
  DroverSedaRegistry *registry;
  char *name;
  char *uri;
  guint ref_count;       /* registry lock: one for each endpoint and waiting sender */
  gboolean is_permanent; /* registry lock: kept without references, since topics point to their subscribers' queues */

  GMutex lock;
  DroverQueuedMessage **ring;         /* lock: the messages that follow those in `prefetch` */
  guint capacity;                     /* lock: of `ring`; a power of two, or 0 */
  guint head;                         /* lock: the index of the oldest message in `ring` */
  guint length;                       /* lock: the number of messages in `ring` */
  guint size;                         /* lock: the bound on `ring` and `prefetch` together */
  gsize ring_bytes;                   /* lock: the total size of the messages in `ring` */
  gsize max_bytes;                    /* lock: senders that may wait do so while `ring_bytes` is at least this */
  GSList *sized_endpoints;            /* lock: the endpoints that set the size option, newest first */
  guint n_waiting;                    /* lock: the length of `waiting_senders` */
  _Atomic gint64 last_admission_time; /* written under lock, relaxed: the coarse time of the last forced push */
  WakeupCoalescer coalescer;          /* lock */
  GMutex wake_lock;                   /* keeps `consumer` alive while it is being woken */
  DroverEndpoint *consumer;           /* from its start to its stop; written under all three locks, read under any */
  DroverEndpoint *predecessor;        /* lock: the consumer that a reload is replacing, until it has stopped */

  /* Written under lock: `consumer`, but NULL while there is a predecessor, which preserves the message order. */
  DroverEndpoint *_Atomic active_consumer;

  guint subscription_count;    /* the topic's lock: the number of endpoints that subscribed this queue to the topic */
  char *route_id;              /* lock: the route of the latest consumer */
  DroverIntake consumer_state; /* lock */
  guint remaining_to_finish;   /* lock: how many messages the consumer still fetches in DROVER_INTAKE_DRAINING */
  DroverShutdown *shutdown;    /* lock: the context's shutdown, until the next start */

  /* Written under lock: for a topic, the queues that receive its messages; else NULL. The array is copied on write. */
  GPtrArray *_Atomic subscribers;

  GQueue waiting_senders;  /* registry lock: of SedaSender, oldest first */
  GList contended_link;    /* registry lock: in the registry's `contended_queues`, while a sender waits */
  gboolean has_progressed; /* registry lock: a sender has been admitted since the last deadlock check */

  PrefetchBuffer prefetch; /* empty unless `consumer_state` is open and no shutdown has been forced */
} SedaQueue;

/* A suspended exchange that waits to enter `target`. */
typedef struct
{
  DroverSuspension *suspension;
  gboolean expects_reply;
  SedaQueue *target;
  GList link;                       /* in the `waiting_senders` of `target` */
  guint64 sequence;                 /* orders the senders of all queues */
  DroverExchange *claimed_exchange; /* set on admission; resumed after the locks are released */
  GPtrArray *subscribers;           /* for a send to a topic: its subscribers, of which `target` is one */
  gboolean is_rejected;             /* to break a deadlock */
} SedaSender;

struct _DroverSedaRegistry
{
  GObject parent_instance;
  GMutex lock;
  GHashTable *queues;                  /* lock: name → SedaQueue */
  GQueue contended_queues;             /* lock: the queues that have waiting senders */
  guint64 sender_count;                /* lock: the next sender's `sequence` */
  DroverFuture *check_timer;           /* lock: of the next deadlock check, or NULL */
  DroverScheduledExecutor *check_pool; /* lock: the pool of `check_timer` */
  GTimeSpan check_delay;               /* lock */
  DroverShutdown *shutdown;            /* lock */
};

/* seda-registry.c */
SedaQueue *seda_registry_acquire_queue (DroverSedaRegistry *self, const char *name, const char *uri,
                                        gboolean is_permanent);
void seda_registry_release_queue (SedaQueue *queue);

/* seda-deadlock.c. Here, _locked means that the caller holds the registry's lock. */
void seda_registry_update_check_locked (DroverSedaRegistry *self, DroverScheduledExecutor *pool);
void seda_registry_cancel_check_locked (DroverSedaRegistry *self);

/* seda-queue.c. Here, _locked means that the caller holds the queue's lock. */
SedaQueue *seda_queue_new (DroverSedaRegistry *registry, const char *uri);
void seda_queue_free (SedaQueue *self);
gboolean seda_queue_offer (SedaQueue *self, DroverExchange *exchange, gboolean may_wait);
void seda_queue_force_push (SedaQueue *self, DroverQueuedMessage *message);
DroverQueuedMessage *seda_queue_pop (SedaQueue *self);
void seda_queue_abandon_undeliverable (SedaQueue *self);
void seda_queue_flush_prefetch_locked (SedaQueue *self);
guint seda_queue_count_messages_locked (SedaQueue *self);
guint seda_queue_count_pending_locked (SedaQueue *self);
guint seda_queue_get_excess (SedaQueue *self);
gboolean seda_queue_is_full (SedaQueue *self);

/* seda-senders.c. Here, _locked means that the caller holds the registry's lock, and not the queue's. */
void seda_queue_add_sender (SedaQueue *self, DroverSuspension *suspension, gboolean expects_reply,
                            DroverScheduledExecutor *pool, GPtrArray *subscribers);
void seda_queue_admit_senders_locked (SedaQueue *self, GQueue *finished_senders);
void seda_queue_admit_sender_locked (SedaSender *sender, GQueue *finished_senders);
void seda_queue_reject_sender_locked (SedaSender *sender, GQueue *finished_senders);
void seda_complete_senders (GQueue *finished_senders);
void seda_queue_update_senders (SedaQueue *self);

/* seda-topic.c */
void seda_topic_publish (GPtrArray *subscribers, SedaQueue *excluded, DroverExchange *exchange);
GPtrArray *seda_topic_dup_subscribers (SedaQueue *topic);
void seda_topic_set_subscribed (SedaQueue *topic, SedaQueue *subscriber, gboolean is_subscribed);
