/* Shared by the verbs of drover ctl. */

#pragma once

#include "../remote/instance.h"
#include "../remote/text.h"
#include "../remote/values.h"
#include "command.h"

typedef struct
{
  Instance *instance;
  char **arguments; /* those that follow the verb */
  gboolean as_json;
  gboolean force;
  gboolean no_wait;
  int limit;
  gint64 timeout; /* milliseconds, or -1 */
} Request;

/* Each of these prints its own errors. */
ExitStatus ctl_get (Request *request);
ExitStatus ctl_set (Request *request);
ExitStatus ctl_route (Request *request);
ExitStatus ctl_stop (Request *request);

Snapshot *ctl_fetch_snapshot (Request *request, GError **error);
