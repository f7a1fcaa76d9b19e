/* Runs the reloads of one context, one at a time. It is used in the context's main context. */

#pragma once

#include "context/options/option-target-private.h"

/* Embedded in the context. A reload in progress holds a reference to `target->context`. */
typedef struct
{
  DroverOptionTarget *target;
  gboolean is_reloading;
  GPtrArray *pending_tasks; /* GTask: the requests that wait for the next reload, or NULL */
} DroverReloader;

void drover_reloader_request (DroverReloader *self, GTask *task);
