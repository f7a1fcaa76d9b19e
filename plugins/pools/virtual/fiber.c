/* A fiber: running tasks on its stack, and parking and unparking it. fiber.h states the invariants. */

#include "fiber.h"

#include <dlfcn.h>

constexpr gsize FIBER_ALIGNMENT = CACHE_LINE_SIZE;

/* About how much of its stack a parked fiber uses, below its Fiber structure. */
constexpr gsize TYPICAL_STACK_BYTES = 704;

_Thread_local Carrier *current_carrier;

static DroverThread *
get_thread (Fiber *self)
{
  return (DroverThread *) &self->thread;
}

/* With many fibers, each one's stack has been evicted from the CPU caches by the time that it runs again. */
static void
prefetch_fiber (const Fiber *self)
{
  for (const char *line = (const char *) self - TYPICAL_STACK_BYTES; line < (const char *) (self + 1);
       line += CACHE_LINE_SIZE)
    __builtin_prefetch (line, 1);
}

/* Records @next as the running fiber, and returns the context to switch to: the scheduler context if @next is NULL. */
static Context *
set_running_fiber (Carrier *carrier, Fiber *next)
{
  store_release (&carrier->running, next);
  drover_thread_set_current (next != NULL ? get_thread (next) : NULL);
  return next != NULL ? &next->context : &carrier->scheduler_context;
}

static inline void
switch_to_next (Fiber *self)
{
  Carrier *carrier = self->carrier;

  context_switch (&self->context,
                  set_running_fiber (carrier, carrier_advance (carrier) ? carrier_pop_ready (carrier) : NULL));
}

void
fiber_resume (Fiber *self)
{
  context_switch (&self->carrier->scheduler_context, set_running_fiber (self->carrier, self));
}

/* GLib stores thread-default contexts per kernel thread, so a fiber pops its own before it parks and pushes them again
 * afterwards. They stay acquired in between. */
static GSList *
save_main_contexts (void)
{
  GSList *contexts = NULL;
  GMainContext *context;

  while ((context = g_main_context_get_thread_default ()) != NULL)
    {
      contexts = g_slist_prepend (contexts, g_main_context_ref (context));
      g_main_context_acquire (context);
      g_main_context_pop_thread_default (context);
    }
  return contexts;
}

static void
restore_main_context (gpointer context)
{
  g_main_context_push_thread_default (context);
  g_main_context_release (context);
  g_main_context_unref (context);
}

static void
park_fiber (DroverThread *thread, gint64 deadline)
{
  Fiber *self = (Fiber *) thread;
  int *errno_location = self->carrier->errno_location;
  int saved_errno = *errno_location;
  GSList *main_contexts;

  if (self->has_permit)
    {
      self->has_permit = FALSE;
      return;
    }

  main_contexts = save_main_contexts ();
  if (deadline >= 0)
    timer_heap_add (&self->carrier->timers, &self->timer, deadline);
  self->is_parked = TRUE;
  switch_to_next (self);

  if (main_contexts != NULL)
    g_slist_free_full (main_contexts, restore_main_context);
  *errno_location = saved_errno;
}

static void
make_ready (Fiber *self)
{
  Carrier *carrier = self->carrier;

  if (!self->is_parked)
    {
      self->has_permit = TRUE;
      return;
    }

  if (self->timer.link != NULL)
    timer_heap_remove (&carrier->timers, &self->timer);
  self->is_parked = FALSE;
  self->next_ready = NULL;
  *(carrier->first_ready != NULL ? &carrier->last_ready->next_ready : &carrier->first_ready) = self;
  carrier->last_ready = self;
}

void
fiber_wake (gpointer self)
{
  prefetch_fiber (self);
  make_ready (self);
}

static void
unpark_fiber (DroverThread *thread)
{
  Fiber *self = (Fiber *) thread;
  Carrier *carrier = self->carrier;
  Fiber *head;

  if (carrier == current_carrier)
    {
      make_ready (self);
      return;
    }

  if (atomic_exchange (&self->is_in_incoming_queue, TRUE))
    return;

  head = load_relaxed (&carrier->incoming_queue);
  do
    self->next_incoming = head;
  while (!atomic_compare_exchange_weak (&carrier->incoming_queue, &head, self));

  if (carrier->needs_wakeup && atomic_exchange (&carrier->needs_wakeup, FALSE))
    carrier_wake (carrier);
}

void
carrier_drain_incoming_queue (Carrier *self)
{
  Fiber *oldest = NULL;
  Fiber *next;

  if (load_relaxed (&self->incoming_queue) == NULL)
    return;

  for (Fiber *fiber = atomic_exchange (&self->incoming_queue, NULL); fiber != NULL; fiber = next)
    {
      next = fiber->next_incoming;
      fiber->next_incoming = oldest;
      oldest = fiber;
    }

  for (Fiber *fiber = oldest; fiber != NULL; fiber = next)
    {
      next = fiber->next_incoming;
      /* An exchange and not a store, to synchronize with an unpark that found the fiber already in the queue. */
      atomic_exchange (&fiber->is_in_incoming_queue, FALSE);
      fiber_wake (fiber);
    }
}

static gboolean
park_on_fd (DroverThread *thread, int fd, GIOCondition condition, gint64 deadline, GIOCondition *ready, GError **error)
{
  Fiber *self = (Fiber *) thread;
  Watch watch = { .fd = fd, .events = condition, .owner = self };

  if (!poller_add (&self->carrier->poller, &watch, error))
    return FALSE;

  if (watch.ready == 0)
    park_fiber (thread, deadline);
  if (watch.ready == 0)
    poller_remove (&self->carrier->poller, &watch);
  *ready = watch.ready;
  return TRUE;
}

static void
call_on_platform_thread (DroverThread *thread, void (*func) (gpointer data), gpointer data)
{
  blocking_pool_call (((Fiber *) thread)->carrier->scheduler->blocking_pool, func, data);
}

/* Pops the next task for the same fiber, so that tasks which never park cost no context switch. */
static gboolean
take_chained_task (Carrier *carrier)
{
  guint64 chained_task_count = load_relaxed (&carrier->state.chained_task_count);

  if (!carrier_advance (carrier) || !carrier_take_task (carrier))
    return FALSE;

  store_relaxed (&carrier->state.chained_task_count, chained_task_count + 1);
  return TRUE;
}

static void
run_tasks (Context *context)
{
  Fiber *self = (Fiber *) ((char *) context - G_STRUCT_OFFSET (Fiber, context));
  Carrier *carrier = self->carrier;

  for (;;)
    {
      add_single_writer (&carrier->state.fiber_count, 1);
      do
        {
          DroverTask task = carrier->task;

          store_relaxed (&self->source, carrier->source_cursor.source);
          store_relaxed (&self->function, drover_task_get_func (&task));
          drover_runner_run (carrier->source_cursor.source->runner, &task);
        }
      while (take_chained_task (carrier));
      add_single_writer (&carrier->state.fiber_count, -1);

      if (carrier->standby_fiber != NULL)
        break;
      carrier->standby_fiber = self;
      switch_to_next (self);
    }

  carrier->finished_fiber = self;
  context_leave (context, set_running_fiber (carrier, NULL));
}

void
fiber_describe (Fiber *self, const char *pool_name, char *buffer, gsize size)
{
  char *function = (char *) load_relaxed (&self->function);
  Dl_info symbol;

  if (dladdr (function, &symbol) == 0)
    g_snprintf (buffer, size, "\"%s\"", pool_name);
  else if (symbol.dli_saddr == function)
    g_snprintf (buffer, size, "\"%s\" (%s)", pool_name, symbol.dli_sname);
  else
    g_snprintf (buffer, size, "\"%s\" (%s+0x%tx)", pool_name, symbol.dli_fname, function - (char *) symbol.dli_fbase);
}

Fiber *
fiber_new (Carrier *carrier, GError **error)
{
  static const DroverThreadOps ops = { park_fiber, unpark_fiber, call_on_platform_thread, park_on_fd };
  StackPool *stacks = carrier->scheduler->stacks;
  gsize usable_size = (stack_pool_get_stack_size (stacks) - sizeof (Fiber)) / FIBER_ALIGNMENT * FIBER_ALIGNMENT;
  Stack stack;
  Fiber *self;

  if (!stack_pool_acquire (stacks, &carrier->stacks, &stack, error))
    return NULL;

  if (carrier->stacks.length > 1 && !carrier->stacks.is_fresh)
    prefetch_fiber ((Fiber *) (carrier->stacks.stacks[carrier->stacks.length - 2].bottom + usable_size));

  self = (Fiber *) (stack.bottom + usable_size);
  *self = (Fiber){ .carrier = carrier, .stack = stack };
  drover_thread_init (&self->thread, &ops);
  context_init (&self->context, stack.bottom, usable_size, run_tasks);
  return self;
}

void
fiber_free (Fiber *self)
{
  Carrier *carrier = self->carrier;

  g_mutex_lock (&carrier->fiber_free_lock);
  drover_thread_clear (get_thread (self));
  g_mutex_unlock (&carrier->fiber_free_lock);

  if (self->is_in_incoming_queue)
    carrier_drain_incoming_queue (carrier);
  context_clear (&self->context);
  stack_pool_release (carrier->scheduler->stacks, &carrier->stacks, self->stack);
}
