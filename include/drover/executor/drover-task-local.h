#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

typedef struct _DroverTaskLocal DroverTaskLocal;

/**
 * DroverTaskLocalFunc:
 * @name: the name of a #DroverTaskLocal
 * @text: its value, as text
 * @data: (closure): the data given to drover_task_local_foreach()
 *
 * Receives one task-local value.
 *
 * Since: 0.2
 */
typedef void (*DroverTaskLocalFunc) (const char *name, const char *text, gpointer data);

#define DROVER_TYPE_TASK_LOCAL (drover_task_local_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_task_local_get_type (void);

DROVER_AVAILABLE_IN_0_2
DroverTaskLocal *drover_task_local_new (const char *name);
DROVER_AVAILABLE_IN_0_2
DroverTaskLocal *drover_task_local_ref (DroverTaskLocal *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_local_unref (DroverTaskLocal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverTaskLocal, drover_task_local_unref)

DROVER_AVAILABLE_IN_0_2
void drover_task_local_set_value (DroverTaskLocal *self, const GValue *value);
DROVER_AVAILABLE_IN_0_2
const GValue *drover_task_local_get_value (DroverTaskLocal *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_local_set_string (DroverTaskLocal *self, const char *text);
DROVER_AVAILABLE_IN_0_2
const char *drover_task_local_get_string (DroverTaskLocal *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_local_set_pointer (DroverTaskLocal *self, gpointer pointer, GDestroyNotify destroy);
DROVER_AVAILABLE_IN_0_2
gpointer drover_task_local_get_pointer (DroverTaskLocal *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_local_unset (DroverTaskLocal *self);

DROVER_AVAILABLE_IN_0_2
void drover_task_local_foreach (DroverTaskLocalFunc func, gpointer data);
DROVER_AVAILABLE_IN_0_2
char *drover_task_local_format_log_prefix (void);

G_END_DECLS
