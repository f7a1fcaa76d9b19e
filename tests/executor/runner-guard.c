/* Tests that no method of an interpreted runner is called on a virtual thread. Like PyGObject and GJS, the test
 * implements a method as a libffi closure. */

#include "test-support.h"

#include <ffi.h>

enum
{
  CALLED_CONFIGURE = 1 << 0,
  CALLED_RESUME = 1 << 1,
  CALLED_PUSH = 1 << 2,
  CALLED_TAKE_BACK = 1 << 3,
  CALLED_STOP = 1 << 4,
  CALLED_COUNT = 1 << 5,
  CALLED_ALL = (1 << 6) - 1,
};

static GThread *main_thread;
static guint called_on_main_thread, called_on_other_thread;
static gboolean should_resume_fail;

static void
record_call (guint method)
{
  if (g_thread_self () == main_thread)
    called_on_main_thread |= method;
  else
    {
      g_assert_false (drover_thread_is_virtual ());
      called_on_other_thread |= method;
    }
}

/* A compiled runner that stores one task and never runs it. */

G_DECLARE_DERIVABLE_TYPE (CompiledRunner, compiled_runner, COMPILED, RUNNER, DroverRunner)

struct _CompiledRunnerClass
{
  DroverRunnerClass parent_class;
};

G_DEFINE_TYPE (CompiledRunner, compiled_runner, DROVER_TYPE_RUNNER)

static DroverTask queued_task;

static void
configure_runner (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  record_call (CALLED_CONFIGURE);
}

static gboolean
resume_runner (DroverRunner *runner, GError **error)
{
  record_call (CALLED_RESUME);
  if (should_resume_fail)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_BUSY, "busy");
  return !should_resume_fail;
}

static void
push_task (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  record_call (CALLED_PUSH);
  queued_task = *task;
}

static gboolean
take_back_task (DroverRunner *runner, DroverTask *task)
{
  record_call (CALLED_TAKE_BACK);
  *task = queued_task;
  queued_task.tag = 0;
  return task->tag != 0;
}

static void
stop_runner (DroverRunner *runner)
{
  record_call (CALLED_STOP);
}

static void
fill_counters (DroverRunner *runner, DroverExecutorCounters *counters)
{
  record_call (CALLED_COUNT);
  counters->threads = 7;
}

static void
compiled_runner_class_init (CompiledRunnerClass *klass)
{
  klass->parent_class.configure = configure_runner;
  klass->parent_class.resume = resume_runner;
  klass->parent_class.push = push_task;
  klass->parent_class.take_back = take_back_task;
  klass->parent_class.stop = stop_runner;
  klass->parent_class.count = fill_counters;
}

static void
compiled_runner_init (CompiledRunner *self)
{
}

/* A subclass whose `stop` is a closure. One such method must be enough to guard all of them. */

G_DECLARE_FINAL_TYPE (InterpretedRunner, interpreted_runner, INTERPRETED, RUNNER, CompiledRunner)

struct _InterpretedRunner
{
  CompiledRunner parent_instance;
};

G_DEFINE_FINAL_TYPE (InterpretedRunner, interpreted_runner, compiled_runner_get_type ())

static void
dispatch_stop_closure (ffi_cif *signature, void *result, void **arguments, void *data)
{
  stop_runner (*(DroverRunner **) arguments[0]);
}

static void
interpreted_runner_class_init (InterpretedRunnerClass *klass)
{
  static ffi_type *argument_types[] = { &ffi_type_pointer };
  static ffi_cif signature;
  static ffi_closure *closure;
  void *code;

  closure = ffi_closure_alloc (sizeof (ffi_closure), &code);
  g_assert_nonnull (closure);
  g_assert_cmpint (ffi_prep_cif (&signature, FFI_DEFAULT_ABI, 1, &ffi_type_void, argument_types), ==, FFI_OK);
  g_assert_cmpint (ffi_prep_closure_loc (closure, &signature, dispatch_stop_closure, NULL, code), ==, FFI_OK);
  DROVER_RUNNER_CLASS (klass)->stop = code;
}

static void
interpreted_runner_init (InterpretedRunner *self)
{
}

/* A factory that creates runners of one type. */

G_DECLARE_FINAL_TYPE (RunnerFactory, runner_factory, RUNNER, FACTORY, GObject)

struct _RunnerFactory
{
  GObject parent_instance;
  GType runner_type;
};

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return g_object_new (RUNNER_FACTORY (factory)->runner_type, NULL);
}

static void
init_factory_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (RunnerFactory, runner_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_factory_interface))

static void
runner_factory_class_init (RunnerFactoryClass *klass)
{
}

static void
runner_factory_init (RunnerFactory *self)
{
}

static void
ignore_task (gpointer data)
{
}

/* Makes a pool call every method of a runner of @runner_type, and checks that arguments and results are passed
 * through. */
static void
call_every_method (GType runner_type)
{
  g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (NULL);
  g_autoptr (RunnerFactory) factory = g_object_new (runner_factory_get_type (), NULL);
  g_autoptr (GError) error = NULL;
  DroverExecutorCounters counters;

  called_on_main_thread = called_on_other_thread = 0;
  factory->runner_type = runner_type;
  drover_executor_manager_register_factory (manager, "platform", DROVER_THREAD_POOL_FACTORY (factory));

  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (manager, "test", NULL, NULL);

  should_resume_fail = TRUE;
  g_assert_false (drover_executor_execute (pool, ignore_task, NULL, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_BUSY);
  should_resume_fail = FALSE;
  g_assert_true (drover_executor_execute (pool, ignore_task, &counters, NULL, NULL));

  drover_executor_get_counters (pool, &counters);
  g_assert_cmpuint (counters.threads, ==, 7);

  g_autoptr (GPtrArray) abandoned = drover_executor_shutdown_now (pool);

  g_assert_cmpuint (abandoned->len, ==, 1);
  g_assert_true (drover_task_get_data (abandoned->pdata[0]) == &counters);
  g_assert_true (drover_executor_is_terminated (pool));
}

/* The guard must not park, because the pool may hold locks. The NULL operations crash the test if it does. */
static void
call_every_method_on_virtual_thread (GType runner_type)
{
  static const DroverThreadOps ops = { NULL };
  DroverThread *carrier = drover_thread_get_current ();
  DroverThreadStorage storage;
  DroverThread *virtual_thread = drover_thread_init (&storage, &ops);

  drover_thread_set_current (virtual_thread);
  call_every_method (runner_type);
  drover_thread_set_current (carrier);
  drover_thread_clear (virtual_thread);
}

static void
test_interpreted_on_virtual_thread (void)
{
  call_every_method_on_virtual_thread (interpreted_runner_get_type ());
  g_assert_cmphex (called_on_other_thread, ==, CALLED_ALL);
  g_assert_cmphex (called_on_main_thread, ==, 0);
}

static void
test_interpreted_on_kernel_thread (void)
{
  call_every_method (interpreted_runner_get_type ());
  g_assert_cmphex (called_on_main_thread, ==, CALLED_ALL);
  g_assert_cmphex (called_on_other_thread, ==, 0);
}

static void
test_compiled_on_virtual_thread (void)
{
  call_every_method_on_virtual_thread (compiled_runner_get_type ());
  g_assert_cmphex (called_on_main_thread, ==, CALLED_ALL);
  g_assert_cmphex (called_on_other_thread, ==, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  main_thread = g_thread_self ();
  g_test_add_func ("/runner-guard/interpreted-runner-is-not-called-on-a-virtual-thread",
                   test_interpreted_on_virtual_thread);
  g_test_add_func ("/runner-guard/interpreted-runner-is-called-directly-on-a-kernel-thread",
                   test_interpreted_on_kernel_thread);
  g_test_add_func ("/runner-guard/compiled-runner-is-called-directly", test_compiled_on_virtual_thread);
  return g_test_run ();
}
