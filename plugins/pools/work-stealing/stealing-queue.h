#pragma once

#include <drover/drover.h>

/* Creates a runner whose kernel threads consume their own deques and a shared queue, and steal from each other. */
DroverRunner *stealing_runner_new (void);
