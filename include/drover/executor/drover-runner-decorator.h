#pragma once

#include <drover/executor/drover-runner.h>

G_BEGIN_DECLS

#define DROVER_TYPE_RUNNER_DECORATOR (drover_runner_decorator_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_DERIVABLE_TYPE (DroverRunnerDecorator, drover_runner_decorator, DROVER, RUNNER_DECORATOR, DroverRunner)

/**
 * DroverRunnerDecoratorClass:
 * @parent_class: the parent class
 *
 * Since: 0.2
 */
struct _DroverRunnerDecoratorClass
{
  DroverRunnerClass parent_class;

  /*< private >*/
  gpointer padding[4];
};

G_END_DECLS
