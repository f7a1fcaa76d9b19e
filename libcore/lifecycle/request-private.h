/* A request to a controller: submitted by controller-requests.c, and executed by controller-actions.c. */

#pragma once

#include "controller-state-private.h"

/* An action that is requested of a controller, and how to deliver its outcome. */
typedef struct
{
  DroverController *controller;
  char *name;
  DroverAction action;
  gint64 timeout;
  GError *cause;
  gboolean from_task;     /* it was made on a thread of one of the context's pools */
  DroverService *service; /* the target, if `name` is NULL; if both are NULL, the target is the context */

  /* The outcome is delivered through at most one of `outcome`, `task` and `on_completed`. */
  struct _DroverOutcome *outcome;          /* for a blocked caller */
  GTask *task;                             /* for an asynchronous caller */
  DroverRequestCompletedFunc on_completed; /* for a caller in the main context */
  GObject *source_object;
  GCancellable *cancellable;
  GAsyncReadyCallback callback;
  gpointer user_data;
} DroverRequest;

/* Each takes ownership of @request. Call them in the main context. */
void drover_request_execute (DroverRequest *request);
void drover_request_complete (DroverRequest *request, GError *error);
