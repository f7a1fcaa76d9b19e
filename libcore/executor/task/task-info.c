/**
 * DroverTaskInfo:
 *
 * A task that was running or parked when drover_executor_list_tasks() was called. It is immutable, so any thread may
 * use it.
 *
 * Since: 0.2
 */

#include "task-info-private.h"

#include <dlfcn.h>
#include <link.h>

/* An atomic reference-counted box. */
struct _DroverTaskInfo
{
  char *pool_name;
  char *name;
  char *wait_reason;
  gconstpointer func;
  gint64 age;
};

G_DEFINE_BOXED_TYPE (DroverTaskInfo, drover_task_info, drover_task_info_ref, drover_task_info_unref)

DroverTaskInfo *
drover_task_info_new (const char *pool_name, const char *name, gconstpointer func, gint64 start_time_ns,
                      const char *wait_reason, gconstpointer wait_object)
{
  DroverTaskInfo *self = g_atomic_rc_box_new (DroverTaskInfo);
  gint64 age = g_get_monotonic_time () - start_time_ns / 1000;

  *self = (DroverTaskInfo){
    .pool_name = g_strdup (pool_name),
    .name = name != NULL ? g_utf8_make_valid (name, -1) : NULL,
    .wait_reason = wait_reason != NULL && wait_object != NULL ? g_strdup_printf ("%s at %p", wait_reason, wait_object)
                                                              : g_strdup (wait_reason),
    .func = func,
    .age = MAX (age, 0),
  };
  return self;
}

/**
 * drover_task_info_ref:
 * @self: a task of a dump
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.2
 */
DroverTaskInfo *
drover_task_info_ref (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_atomic_rc_box_acquire (self);
}

static void
clear_info (gpointer data)
{
  DroverTaskInfo *self = data;

  g_free (self->pool_name);
  g_free (self->name);
  g_free (self->wait_reason);
}

/**
 * drover_task_info_unref:
 * @self: (transfer full): a task of a dump
 *
 * Drops a reference.
 *
 * Since: 0.2
 */
void
drover_task_info_unref (DroverTaskInfo *self)
{
  g_return_if_fail (self != NULL);

  g_atomic_rc_box_release_full (self, clear_info);
}

/**
 * drover_task_info_get_pool_name:
 * @self: a task of a dump
 *
 * Returns: (transfer none): the name of its pool
 *
 * Since: 0.2
 */
const char *
drover_task_info_get_pool_name (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->pool_name;
}

/**
 * drover_task_info_get_name:
 * @self: a task of a dump
 *
 * Returns: (nullable) (transfer none): the name from its options, or else its thread's label; not escaped
 *
 * Since: 0.2
 */
const char *
drover_task_info_get_name (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->name;
}

/**
 * drover_task_info_get_age:
 * @self: a task of a dump
 *
 * Returns: the microseconds since it started, to within a tick of the kernel's clock
 *
 * Since: 0.2
 */
gint64
drover_task_info_get_age (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, 0);

  return self->age;
}

/**
 * drover_task_info_get_wait_reason:
 * @self: a task of a dump
 *
 * Returns: (nullable) (transfer none): what it waited for, such as `a mutex at 0x5581c0`; %NULL if it was not in a
 *   wait of this library
 *
 * Since: 0.2
 */
const char *
drover_task_info_get_wait_reason (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->wait_reason;
}

/**
 * drover_task_info_dup_function_name:
 * @self: a task of a dump
 *
 * Names the task's function: by its symbol if that is exported, or else as `FILE+0xOFFSET`, which
 * `addr2line -f -e FILE 0xOFFSET` resolves.
 *
 * Returns: (transfer full): the name
 *
 * Since: 0.2
 */
char *
drover_task_info_dup_function_name (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  struct link_map *module = NULL;
  Dl_info symbol;

  if (dladdr1 (self->func, &symbol, (void **) &module, RTLD_DL_LINKMAP) == 0)
    return g_strdup_printf ("%p", self->func);
  if (symbol.dli_sname != NULL && symbol.dli_saddr == self->func)
    return g_utf8_make_valid (symbol.dli_sname, -1);

  g_autofree char *file_name = g_filename_display_basename (symbol.dli_fname);

  /* `l_addr` is 0 for an executable that is not position-independent, for which addr2line expects the address. */
  return g_strdup_printf ("%s+0x%" G_GINTPTR_MODIFIER "x", file_name, (guintptr) self->func - module->l_addr);
}

/**
 * drover_task_info_describe:
 * @self: a task of a dump
 *
 * Describes the task, for example as `"resize" in program+0x1a2b, started 3.1 s ago, waiting for a future`.
 *
 * Returns: (transfer full): the description; the name in it is not escaped
 *
 * Since: 0.2
 */
char *
drover_task_info_describe (DroverTaskInfo *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  g_autofree char *function_name = drover_task_info_dup_function_name (self);
  GString *text = g_string_new (NULL);

  if (self->name != NULL)
    g_string_append_printf (text, "\"%s\" in ", self->name);
  g_string_append_printf (text, "%s, started %.1f s ago", function_name, (double) self->age / G_USEC_PER_SEC);
  if (self->wait_reason != NULL)
    g_string_append_printf (text, ", waiting for %s", self->wait_reason);

  return g_string_free (text, FALSE);
}
