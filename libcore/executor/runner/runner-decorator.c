/**
 * DroverRunnerDecorator:
 *
 * A runner whose methods all forward to another runner, its #DroverRunnerDecorator:delegate. A subclass overrides some
 * of them and chains up. An override of `push` must pass each task on exactly once, with the same sequence number.
 *
 * Since: 0.2
 */

#include "runner-guard-private.h"

#include <drover/executor/drover-runner-decorator.h>

/* Constant. */
typedef struct
{
  DroverRunner *delegate;
  const DroverRunnerClass *methods; /* of `delegate`; see runner-guard-private.h */
} DroverRunnerDecoratorPrivate;

enum
{
  PROP_DELEGATE = 1,
};

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (DroverRunnerDecorator, drover_runner_decorator, DROVER_TYPE_RUNNER)

static DroverRunnerDecoratorPrivate *
get_private (gpointer self)
{
  return drover_runner_decorator_get_instance_private (self);
}

static void
forward_configure (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  DroverRunnerDecoratorPrivate *priv = get_private (runner);

  if (priv->methods->configure != NULL)
    priv->methods->configure (priv->delegate, profile);
}

static gboolean
forward_resume (DroverRunner *runner, GError **error)
{
  DroverRunnerDecoratorPrivate *priv = get_private (runner);

  return priv->methods->resume == NULL || priv->methods->resume (priv->delegate, error);
}

static void
forward_push (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  DroverRunnerDecoratorPrivate *priv = get_private (runner);

  priv->methods->push (priv->delegate, task, sequence);
}

static gboolean
forward_take_back (DroverRunner *runner, DroverTask *task)
{
  DroverRunnerDecoratorPrivate *priv = get_private (runner);

  return priv->methods->take_back (priv->delegate, task);
}

static void
forward_stop (DroverRunner *runner)
{
  DroverRunnerDecoratorPrivate *priv = get_private (runner);

  if (priv->methods->stop != NULL)
    priv->methods->stop (priv->delegate);
}

static void
forward_count (DroverRunner *runner, DroverExecutorCounters *counters)
{
  DroverRunnerDecoratorPrivate *priv = get_private (runner);

  if (priv->methods->count != NULL)
    priv->methods->count (priv->delegate, counters);
}

static void
drover_runner_decorator_get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  g_value_set_object (value, get_private (object)->delegate);
}

static void
drover_runner_decorator_set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  DroverRunnerDecoratorPrivate *priv = get_private (object);

  g_return_if_fail (g_value_get_object (value) != NULL);

  priv->delegate = g_value_dup_object (value);
  priv->methods = drover_runner_get_guarded_methods (priv->delegate);
}

static void
drover_runner_decorator_finalize (GObject *object)
{
  g_clear_object (&get_private (object)->delegate);

  G_OBJECT_CLASS (drover_runner_decorator_parent_class)->finalize (object);
}

static void
drover_runner_decorator_class_init (DroverRunnerDecoratorClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  DroverRunnerClass *runner_class = DROVER_RUNNER_CLASS (klass);

  object_class->get_property = drover_runner_decorator_get_property;
  object_class->set_property = drover_runner_decorator_set_property;
  object_class->finalize = drover_runner_decorator_finalize;
  runner_class->configure = forward_configure;
  runner_class->resume = forward_resume;
  runner_class->push = forward_push;
  runner_class->take_back = forward_take_back;
  runner_class->stop = forward_stop;
  runner_class->count = forward_count;

  g_object_class_install_property (
      object_class, PROP_DELEGATE,
      g_param_spec_object ("delegate", NULL, "The runner to which each method forwards", DROVER_TYPE_RUNNER,
                           G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS));
}

static void
drover_runner_decorator_init (DroverRunnerDecorator *self)
{
}
