/* The variables named global:… and route:…, which all exchanges of a context share. */

#pragma once

#include <glib.h>

typedef struct _DroverSharedVariables DroverSharedVariables;

DroverSharedVariables *drover_shared_variables_new (void);
void drover_shared_variables_free (DroverSharedVariables *self);
