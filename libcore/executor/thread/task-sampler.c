/* Finds the running and parked tasks of a pool without any cooperation from them, as a debugger does.
 *
 * A task's scope is reachable from the current DroverThread of a kernel thread in `threads` or, if its virtual thread
 * is parked, from its pool's registry. Tasks take no lock for the sampler, so a scope, thread record or label may be
 * freed at any moment. The sampler therefore never dereferences one: it has the kernel copy it, which fails cleanly for
 * unmapped memory, and discards the copies if the scope has changed meanwhile. A task that starts or finishes during a
 * dump may be omitted. */

#include "task-sampler-private.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A power of two that is smaller than a page, so that an aligned chunk is either readable or not as a whole. */
constexpr gsize STRING_CHUNK_BYTES = 128;
constexpr gsize MAX_STRING_BYTES = 512;

/* Ends the walk of a stale chain of scopes that has a cycle. */
constexpr guint MAX_SCOPE_DEPTH = 65536;

typedef struct
{
  int pipe_fds[2];
  DroverTaskScopeRegistry *registry;
  const char *pool_name;
  GHashTable *visited_scopes; /* a set of addresses */
  GPtrArray *tasks;
} Sampler;

thread_local gboolean drover_is_thread_sampled __attribute__ ((tls_model ("initial-exec")));

static GMutex threads_lock;
static GHashTable *threads; /* a set: the address of each kernel thread's `drover_current_thread` */

/* It must not allocate: another thread may have held a lock of GLib's allocator at the fork. */
static void
reset_after_fork (void)
{
  g_mutex_init (&threads_lock);
  threads = NULL;
  drover_is_thread_sampled = FALSE;
}

static void
register_fork_handler (void)
{
  pthread_atfork (NULL, NULL, reset_after_fork);
}

/* Locks `threads`, and creates it if necessary. */
static GMutexLocker *
lock_threads (void)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;

  pthread_once (&once, register_fork_handler);

  GMutexLocker *locker = g_mutex_locker_new (&threads_lock);

  if (threads == NULL)
    threads = g_hash_table_new (NULL, NULL);
  return locker;
}

static void
remove_thread (gpointer address)
{
  g_autoptr (GMutexLocker) locker = lock_threads ();

  g_hash_table_remove (threads, address);
}

void
drover_task_sampler_add_thread (void)
{
  static GPrivate exit_hook = G_PRIVATE_INIT (remove_thread);
  g_autoptr (GMutexLocker) locker = lock_threads ();

  g_hash_table_add (threads, (gpointer) &drover_current_thread);
  g_private_set (&exit_hook, (gpointer) &drover_current_thread);
  drover_is_thread_sampled = TRUE;
}

/* Copies through a pipe, which needs neither /proc nor a system call that sandboxes forbid. It calls syscall (),
 * because a sanitizer's write () would check the source. */
static gboolean
copy_memory (Sampler *self, gpointer destination, gconstpointer source, gsize size)
{
  long count = source != NULL ? syscall (SYS_write, self->pipe_fds[1], source, size) : -1;

  return count > 0 && read (self->pipe_fds[0], destination, count) == (gssize) size;
}

/* Returns a copy of at most about MAX_STRING_BYTES, or NULL. */
static char *
copy_string (Sampler *self, const char *source)
{
  char text[MAX_STRING_BYTES + STRING_CHUNK_BYTES];
  gsize length = 0;

  while (length < MAX_STRING_BYTES && memchr (text, '\0', length) == NULL)
    {
      gsize size = STRING_CHUNK_BYTES - ((guintptr) source + length) % STRING_CHUNK_BYTES;

      if (source == NULL || !copy_memory (self, text + length, source + length, size))
        return NULL;
      length += size;
    }

  return g_strndup (text, length);
}

/* @label_address is that of the pointer to the task's label. */
static void
add_task (Sampler *self, const DroverTaskScope *address, const DroverTaskScope *scope, const char *const *label_address,
          const char *wait_reason, gconstpointer wait_object)
{
  const char *label = NULL, *current_label = NULL;
  DroverTaskScope current_scope;

  copy_memory (self, (gpointer) &label, (gconstpointer) label_address, sizeof label);

  g_autofree char *name = copy_string (self, scope->name != NULL ? scope->name : label);
  g_autofree char *reason = copy_string (self, wait_reason);

  copy_memory (self, (gpointer) &current_label, (gconstpointer) label_address, sizeof current_label);
  if (scope->name == NULL && current_label != label)
    g_clear_pointer (&name, g_free);

  if (copy_memory (self, &current_scope, address, sizeof current_scope) && current_scope.func == scope->func
      && current_scope.name == scope->name && current_scope.start_time_ns == scope->start_time_ns)
    g_ptr_array_add (self->tasks, drover_task_info_new (self->pool_name, name, scope->func, scope->start_time_ns,
                                                        reason, wait_object));
}

/* Walks the thread's scopes, from the innermost. */
static void
sample_thread (Sampler *self, const DroverThread *thread_address)
{
  DroverThread thread;
  DroverTaskScope scope;

  if (!copy_memory (self, &thread, thread_address, sizeof thread))
    return;

  const DroverTaskScope *address = thread.scope;
  const char *const *label_address = &thread_address->label;

  for (guint depth = 0;
       depth < MAX_SCOPE_DEPTH && copy_memory (self, &scope, address, sizeof scope) && scope.thread == thread_address
       && g_hash_table_add (self->visited_scopes, (gpointer) address);
       depth++)
    {
      if (scope.func != NULL && scope.registry == self->registry)
        add_task (self, address, &scope, label_address, thread.wait_reason, thread.wait_object);
      if (scope.func != NULL)
        {
          label_address = &address->outer_label;
          thread.wait_reason = "a task that runs on its thread";
          thread.wait_object = NULL;
        }
      address = scope.outer;
    }
}

/* Returns the addresses of the DroverThreads that may be running a task of the pool. */
static GPtrArray *
list_thread_addresses (Sampler *self)
{
  GPtrArray *addresses = g_ptr_array_new ();
  g_autoptr (GMutexLocker) locker = lock_threads ();
  GHashTableIter iterator;
  gpointer variable, address;

  /* Kernel threads come first, so that a virtual thread that parks meanwhile is found in the registry. */
  g_hash_table_iter_init (&iterator, threads);
  while (g_hash_table_iter_next (&iterator, &variable, NULL))
    if (copy_memory (self, (gpointer) &address, variable, sizeof address))
      g_ptr_array_add (addresses, address);
  g_clear_pointer (&locker, g_mutex_locker_free);

  for (guint i = 0; i < TASK_SCOPE_SHARD_COUNT; i++)
    {
      DroverTaskScopeShard *shard = &self->registry->shards[i];

      g_mutex_lock (&shard->lock);
      for (GList *link = shard->scopes.head; link != NULL; link = link->next)
        g_ptr_array_add (addresses, ((DroverTaskScope *) link->data)->thread);
      g_mutex_unlock (&shard->lock);
    }

  return addresses;
}

void
drover_task_sampler_list_tasks (DroverTaskScopeRegistry *registry, const char *pool_name, GPtrArray *tasks)
{
  g_autoptr (GHashTable) visited_scopes = g_hash_table_new (NULL, NULL);
  Sampler self = { .registry = registry, .pool_name = pool_name, .visited_scopes = visited_scopes, .tasks = tasks };

  if (pipe2 (self.pipe_fds, O_CLOEXEC | O_NONBLOCK) != 0)
    return;

  g_autoptr (GPtrArray) addresses = list_thread_addresses (&self);

  for (guint i = 0; i < addresses->len; i++)
    sample_thread (&self, addresses->pdata[i]);

  close (self.pipe_fds[0]);
  close (self.pipe_fds[1]);
}
