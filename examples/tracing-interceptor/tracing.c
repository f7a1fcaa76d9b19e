/* An interceptor that logs each task's name, run time and outcome: drover.threadpool.interceptors = tracing */

#include <drover/drover.h>

static void
log_task (DroverExecutor *pool, const DroverTask *task, const char *event, gsize microseconds)
{
  const char *name = drover_task_options_get_name (drover_task_get_options (task));

  drover_log (DROVER_LOG_LEVEL_INFO, "tracing", "pool=%s task=%s time=%zuus %s", drover_executor_get_name (pool),
              name != NULL ? name : "unnamed", microseconds, event);
}

static gpointer
begin_span (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task)
{
  return GSIZE_TO_POINTER (g_get_monotonic_time ());
}

static void
end_span (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task, gpointer start_time,
          const GError *failure)
{
  log_task (pool, task, failure != NULL ? failure->message : "completed",
            (gsize) g_get_monotonic_time () - GPOINTER_TO_SIZE (start_time));
}

static void
init_interface (DroverTaskInterceptorInterface *iface)
{
  iface->before = begin_span;
  iface->after = end_span;
}

G_DECLARE_FINAL_TYPE (TracingInterceptor, tracing_interceptor, TRACING, INTERCEPTOR, GObject)

struct _TracingInterceptor
{
  GObject parent_instance;
};

G_DEFINE_FINAL_TYPE_WITH_CODE (TracingInterceptor, tracing_interceptor, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_TASK_INTERCEPTOR, init_interface))

static void
tracing_interceptor_class_init (TracingInterceptorClass *klass)
{
}

static void
tracing_interceptor_init (TracingInterceptor *self)
{
}

DROVER_DEFINE_PLUGIN (INTERCEPTOR, "tracing", "Logs each task", tracing_interceptor_get_type)
