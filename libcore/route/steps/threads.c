/* The threads step, which moves the exchange to a thread pool. */

#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  char *thread_name;
  gboolean caller_runs;
  DroverNode *nested_steps;
  DroverNode *settings[7];
} Threads;

/* The first options fill `settings`, in order. Each has the name of the profile property that parses its value. */
static const DroverOption options[] = {
  DROVER_OPTION ("poolSize", NODE, Threads, settings[0], NULL,
                 "The number of messages that run concurrently before any is queued"),
  DROVER_OPTION ("maxPoolSize", NODE, Threads, settings[1], NULL, "The maximum number of threads"),
  DROVER_OPTION ("keepAliveTime", NODE, Threads, settings[2], NULL, "How long a thread may be idle before it exits"),
  DROVER_OPTION ("timeUnit", NODE, Threads, settings[3], NULL, "The unit of keepAliveTime"),
  DROVER_OPTION ("maxQueueSize", NODE, Threads, settings[4], NULL,
                 "The maximum number of messages that wait for a thread"),
  DROVER_OPTION ("allowCoreThreadTimeOut", NODE, Threads, settings[5], NULL,
                 "Whether idle threads exit even below poolSize"),
  DROVER_OPTION ("rejectedPolicy", NODE, Threads, settings[6], NULL,
                 "The policy when the pool is full: CallerRuns, Abort or Block"),
  DROVER_OPTION ("callerRunsWhenRejected", BOOLEAN, Threads, caller_runs, NULL,
                 "Without a rejectedPolicy, true means CallerRuns and false Abort"),
  DROVER_OPTION ("threadName", TEXT, Threads, thread_name, "Threads", "The pool's name"),
  DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,
                 "A registered pool, or a profile, instead of the options above"),
  DROVER_OPTION ("steps", NODE, Threads, nested_steps, NULL, "Nested steps, which run before the following steps"),
  { NULL },
};

static gboolean
compile (DroverStep *step, GError **errors)
{
  Threads *self = (Threads *) step;
  DroverThreadPoolProfile *profile = step->pool.profile = drover_thread_pool_profile_new (NULL);
  gboolean valid = TRUE;

  step->pool.name = self->thread_name;
  if (self->caller_runs >= 0)
    g_object_set (profile, "rejected-policy",
                  self->caller_runs ? DROVER_REJECTED_POLICY_CALLER_RUNS : DROVER_REJECTED_POLICY_ABORT, NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (self->settings); i++)
    {
      const char *name = options[i].names;

      if (self->settings[i] != NULL && step->pool.reference != NULL)
        valid = drover_node_fail (
            self->settings[i], errors,
            "threads: %s and executorService are mutually exclusive; set it in the executorService's profile", name);
      else if (self->settings[i] != NULL)
        valid &= drover_property_set (G_OBJECT (profile), drover_property_find (G_OBJECT (profile), name), name,
                                      self->settings[i], errors);
    }

  if (drover_thread_pool_profile_is_set (profile, "pool-size"))
    step->pool.max_concurrency = drover_thread_pool_profile_get_pool_size (profile);
  if (step->pool.max_concurrency == 0 && drover_thread_pool_profile_is_set (profile, "max-pool-size"))
    step->pool.max_concurrency = drover_thread_pool_profile_get_max_pool_size (profile);

  return drover_block_compile (step->route, (DroverBlock){ self->nested_steps }, step->next, &step->next, NULL, errors)
         && valid;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return drover_exchange_switch_pool (exchange, drover_step_get_pool (step));
}

const DroverStepClass drover_threads_step = {
  "threads",
  "Runs the following steps on a pool, and releases the consumer",
  options,
  sizeof (Threads),
  .compile = compile,
  .run = run,
};
