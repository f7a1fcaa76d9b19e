/* The runner of one virtual pool: sets its concurrency limit, and queues its tasks until a carrier starts them. */

#include "virtual-runner.h"

#include "monitor.h"

struct _DroverVirtualRunner
{
  DroverRunner parent_instance;

  DroverVirtualFactory *factory;
  Scheduler *scheduler; /* set before the first push, and constant from then on */
  TaskSource source;
};

typedef struct
{
  DroverVirtualRunner *runner;
  GError **error;
} AttachRequest;

G_DEFINE_FINAL_TYPE (DroverVirtualRunner, drover_virtual_runner, DROVER_TYPE_RUNNER)

static void
configure_runner (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  int max_concurrency = drover_thread_pool_profile_get_max_queue_size (profile);

  drover_runner_set_limit (runner, max_concurrency > 0 ? max_concurrency : -1,
                           drover_thread_pool_profile_get_keep_alive_microseconds (profile));
}

static void
attach_pool (gpointer data)
{
  AttachRequest *request = data;

  request->runner->scheduler = drover_virtual_factory_attach_pool (request->runner->factory, request->error);
}

static gboolean
resume_runner (DroverRunner *runner, GError **error)
{
  DroverVirtualRunner *self = DROVER_VIRTUAL_RUNNER (runner);
  AttachRequest request = { self, error };

  /* The first pool of a factory starts the carriers. */
  drover_runner_call_as_creator (runner, attach_pool, &request);
  if (self->scheduler != NULL)
    scheduler_register_source (self->scheduler, &self->source);
  return self->scheduler != NULL;
}

static void
push_task (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  DroverVirtualRunner *self = DROVER_VIRTUAL_RUNNER (runner);

  fifo_push (self->source.tasks, task, sequence);
  scheduler_notify_task (self->scheduler, &self->source);
}

static gboolean
remove_queued_task (DroverRunner *runner, DroverTask *task)
{
  DroverVirtualRunner *self = DROVER_VIRTUAL_RUNNER (runner);
  FifoCursor cursor = { 0 };
  DroverPop result;

  do
    result = fifo_pop (self->source.tasks, &cursor, task);
  while (result == DROVER_POP_CONTENDED);
  fifo_trim (self->source.tasks, &cursor);
  return result == DROVER_POP_TAKEN;
}

static void
stop_runner (DroverRunner *runner)
{
  DroverVirtualRunner *self = DROVER_VIRTUAL_RUNNER (runner);

  if (self->scheduler == NULL)
    return;

  scheduler_unregister_source (self->scheduler, &self->source);
  if (drover_virtual_factory_detach_pool (self->factory, self->scheduler))
    {
      drover_runner_retain (runner);
      monitor_stop (self->scheduler->monitor, runner);
    }
}

static void
drover_virtual_runner_finalize (GObject *object)
{
  DroverVirtualRunner *self = DROVER_VIRTUAL_RUNNER (object);

  fifo_free (self->source.tasks);
  g_clear_pointer (&self->scheduler, scheduler_unref);
  g_object_unref (self->factory);
  G_OBJECT_CLASS (drover_virtual_runner_parent_class)->finalize (object);
}

static void
drover_virtual_runner_class_init (DroverVirtualRunnerClass *klass)
{
  DroverRunnerClass *runner_class = DROVER_RUNNER_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_virtual_runner_finalize;
  runner_class->configure = configure_runner;
  runner_class->resume = resume_runner;
  runner_class->push = push_task;
  runner_class->take_back = remove_queued_task;
  runner_class->stop = stop_runner;
}

static void
drover_virtual_runner_init (DroverVirtualRunner *self)
{
  self->source = (TaskSource){ .runner = DROVER_RUNNER (self), .tasks = fifo_new (), .link.data = &self->source };
}

DroverRunner *
drover_virtual_runner_new (DroverVirtualFactory *factory)
{
  DroverVirtualRunner *self = g_object_new (DROVER_TYPE_VIRTUAL_RUNNER, NULL);

  self->factory = g_object_ref (factory);
  return DROVER_RUNNER (self);
}
