/**
 * DroverTaskLocal:
 *
 * A variable that has its own value in each task, like Camel's MDC. A task, timer or continuation starts with the
 * values that its submitter had at the time of the call. A value that a task sets lasts until that task ends, and is
 * visible only to it and to the work that it then submits. Outside a task, a value belongs to the calling thread.
 * Every function may be called from any thread.
 *
 * Since: 0.2
 */

#include "task-local-private.h"

#include "base/log-private.h"

#include <internal/tsan.h>

/* An atomic reference-counted box; constant. */
struct _DroverTaskLocal
{
  char *name; /* or NULL */
};

/* One value; constant, and shared by every set that contains it. */
typedef struct
{
  gatomicrefcount ref_count;
  DroverTaskLocal *local;
  GValue value;
  GDestroyNotify destroy; /* of a G_TYPE_POINTER value; or NULL */
  char *text;             /* for the log; NULL if the value is not logged */
} Binding;

/* Constant, and never empty. Setting a value replaces the thread's set, so a capture is one reference. */
struct _DroverTaskLocals
{
  gatomicrefcount ref_count;
  guint count;
  Binding *bindings[];
};

G_DEFINE_BOXED_TYPE (DroverTaskLocal, drover_task_local, drover_task_local_ref, drover_task_local_unref)

/**
 * drover_task_local_new: (constructor)
 * @name: (nullable): the name under which its value appears in the log; %NULL to keep it out of the log
 *
 * Returns: (transfer full): a variable that has no value in any task
 *
 * Since: 0.2
 */
DroverTaskLocal *
drover_task_local_new (const char *name)
{
  DroverTaskLocal *self = g_atomic_rc_box_new (DroverTaskLocal);

  self->name = g_strdup (name);
  drover_log_set_prefix_func (drover_task_local_format_log_prefix);
  return self;
}

/**
 * drover_task_local_ref:
 * @self: a task-local variable
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.2
 */
DroverTaskLocal *
drover_task_local_ref (DroverTaskLocal *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_atomic_rc_box_acquire (self);
}

static void
clear_local (gpointer local)
{
  g_free (((DroverTaskLocal *) local)->name);
}

/**
 * drover_task_local_unref:
 * @self: (transfer full): a task-local variable
 *
 * Drops a reference. Each of its values has one too.
 *
 * Since: 0.2
 */
void
drover_task_local_unref (DroverTaskLocal *self)
{
  g_return_if_fail (self != NULL);

  g_atomic_rc_box_release_full (self, clear_local);
}

/* Returns whether the reference was the last. Every user of the object then happens before the caller. */
static gboolean
release_reference (gatomicrefcount *ref_count)
{
  tsan_release (ref_count);
  if (!g_atomic_ref_count_dec (ref_count))
    return FALSE;

  tsan_acquire (ref_count);
  return TRUE;
}

static void
unref_binding (Binding *binding)
{
  if (!release_reference (&binding->ref_count))
    return;

  if (binding->destroy != NULL)
    binding->destroy (g_value_get_pointer (&binding->value));
  g_value_unset (&binding->value);
  drover_task_local_unref (binding->local);
  g_free (binding->text);
  g_free (binding);
}

DroverTaskLocals *
drover_task_locals_ref (DroverTaskLocals *self)
{
  if (self != NULL)
    g_atomic_ref_count_inc (&self->ref_count);
  return self;
}

void
drover_task_locals_unref (DroverTaskLocals *self)
{
  if (self == NULL || !release_reference (&self->ref_count))
    return;

  for (guint i = 0; i < self->count; i++)
    unref_binding (self->bindings[i]);
  g_free (self);
}

/* Replaces the calling thread's value of @self with @binding, which may be NULL, and takes ownership of that. */
static void
replace_binding (DroverTaskLocal *self, Binding *binding)
{
  DroverThread *thread = drover_thread_get_current ();
  DroverTaskLocals *previous = thread->locals;
  guint previous_count = previous != NULL ? previous->count : 0;
  DroverTaskLocals *locals = g_malloc (sizeof *locals + (previous_count + 1) * sizeof (Binding *));

  g_atomic_ref_count_init (&locals->ref_count);
  locals->count = 0;
  for (guint i = 0; i < previous_count; i++)
    if (previous->bindings[i]->local != self)
      {
        g_atomic_ref_count_inc (&previous->bindings[i]->ref_count);
        locals->bindings[locals->count++] = previous->bindings[i];
      }
    else if (binding != NULL)
      locals->bindings[locals->count++] = g_steal_pointer (&binding);

  if (binding != NULL)
    locals->bindings[locals->count++] = binding;
  if (locals->count == 0)
    g_clear_pointer (&locals, g_free);

  thread->locals = locals;
  drover_task_locals_unref (previous);
}

/* Returns NULL for a value that has no textual form, such as a pointer or an object. */
static char *
format_value (const GValue *value)
{
  g_auto (GValue) text = G_VALUE_INIT;

  return g_value_transform (value, g_value_init (&text, G_TYPE_STRING)) ? g_value_dup_string (&text) : NULL;
}

static void
bind_value (DroverTaskLocal *self, const GValue *value, GDestroyNotify destroy)
{
  Binding *binding = g_new0 (Binding, 1);

  g_atomic_ref_count_init (&binding->ref_count);
  binding->local = drover_task_local_ref (self);
  g_value_copy (value, g_value_init (&binding->value, G_VALUE_TYPE (value)));
  binding->destroy = destroy;
  binding->text = self->name != NULL ? format_value (value) : NULL;
  replace_binding (self, binding);
}

/**
 * drover_task_local_set_value:
 * @self: a task-local variable
 * @value: its value, which is copied
 *
 * Sets the value for the calling task. The copy is freed by the thread of the last task that has it. It is logged if
 * the variable has a name and g_value_transform() can convert it to a string.
 *
 * Since: 0.2
 */
void
drover_task_local_set_value (DroverTaskLocal *self, const GValue *value)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (G_IS_VALUE (value));

  bind_value (self, value, NULL);
}

/**
 * drover_task_local_get_value:
 * @self: a task-local variable
 *
 * Returns: (nullable) (transfer none): the calling task's value, valid until it sets another or ends; or %NULL
 *
 * Since: 0.2
 */
const GValue *
drover_task_local_get_value (DroverTaskLocal *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  DroverTaskLocals *locals = drover_task_locals_peek ();

  for (guint i = 0; locals != NULL && i < locals->count; i++)
    if (locals->bindings[i]->local == self)
      return &locals->bindings[i]->value;

  return NULL;
}

/**
 * drover_task_local_set_string:
 * @self: a task-local variable
 * @text: (nullable): its value, which is copied; %NULL unsets it
 *
 * Like drover_task_local_set_value(), for a string.
 *
 * Since: 0.2
 */
void
drover_task_local_set_string (DroverTaskLocal *self, const char *text)
{
  g_return_if_fail (self != NULL);

  g_auto (GValue) value = G_VALUE_INIT;

  g_value_set_string (g_value_init (&value, G_TYPE_STRING), text);
  if (text != NULL)
    bind_value (self, &value, NULL);
  else
    replace_binding (self, NULL);
}

/**
 * drover_task_local_get_string:
 * @self: a task-local variable
 *
 * Returns: (nullable) (transfer none): as for drover_task_local_get_value(); %NULL unless the value is a string
 *
 * Since: 0.2
 */
const char *
drover_task_local_get_string (DroverTaskLocal *self)
{
  const GValue *value = drover_task_local_get_value (self);

  return value != NULL && G_VALUE_HOLDS_STRING (value) ? g_value_get_string (value) : NULL;
}

/**
 * drover_task_local_set_pointer: (skip)
 * @self: a task-local variable
 * @pointer: its value
 * @destroy: (nullable): frees @pointer, on the thread of the last task that has it
 *
 * Like drover_task_local_set_value(), for a pointer. It is not logged.
 *
 * Since: 0.2
 */
void
drover_task_local_set_pointer (DroverTaskLocal *self, gpointer pointer, GDestroyNotify destroy)
{
  g_return_if_fail (self != NULL);

  GValue value = G_VALUE_INIT;

  g_value_set_pointer (g_value_init (&value, G_TYPE_POINTER), pointer);
  bind_value (self, &value, destroy);
}

/**
 * drover_task_local_get_pointer: (skip)
 * @self: a task-local variable
 *
 * Returns: (nullable) (transfer none): as for drover_task_local_get_value(); %NULL unless the value is a pointer
 *
 * Since: 0.2
 */
gpointer
drover_task_local_get_pointer (DroverTaskLocal *self)
{
  const GValue *value = drover_task_local_get_value (self);

  return value != NULL && G_VALUE_HOLDS_POINTER (value) ? g_value_get_pointer (value) : NULL;
}

/**
 * drover_task_local_unset:
 * @self: a task-local variable
 *
 * Removes the calling task's value.
 *
 * Since: 0.2
 */
void
drover_task_local_unset (DroverTaskLocal *self)
{
  g_return_if_fail (self != NULL);

  replace_binding (self, NULL);
}

/**
 * drover_task_local_foreach:
 * @func: (scope call) (closure data): called for each value, in the order in which they were first set
 * @data: for @func
 *
 * Lists the calling task's values that are to be logged, for a log writer. The text is not escaped.
 *
 * Since: 0.2
 */
void
drover_task_local_foreach (DroverTaskLocalFunc func, gpointer data)
{
  g_return_if_fail (func != NULL);

  DroverTaskLocals *locals = drover_task_locals_capture ();

  for (guint i = 0; locals != NULL && i < locals->count; i++)
    if (locals->bindings[i]->text != NULL)
      func (locals->bindings[i]->local->name, locals->bindings[i]->text, data);
  drover_task_locals_unref (locals);
}

static void
append_value (const char *name, const char *text, gpointer prefix)
{
  g_string_append_printf (prefix, "%s%s=%s", ((GString *) prefix)->len == 0 ? "{" : ", ", name, text);
}

/**
 * drover_task_local_format_log_prefix:
 *
 * Formats the calling task's values as `{trace=a1, user=kim} `. drover_log() puts this before each message; a log
 * writer can do the same for the messages of other code.
 *
 * Returns: (transfer full) (nullable): the text, which is not escaped; %NULL if there is no value to log
 *
 * Since: 0.2
 */
char *
drover_task_local_format_log_prefix (void)
{
  if (drover_task_locals_peek () == NULL)
    return NULL;

  g_autoptr (GString) prefix = g_string_new (NULL);

  drover_task_local_foreach (append_value, prefix);
  return prefix->len > 0 ? g_strconcat (prefix->str, "} ", NULL) : NULL;
}
