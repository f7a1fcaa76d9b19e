/* A client of one running context, through its private socket. Used by drover ps, ctl and top. */

#pragma once

#include "../../plugins/common/instances.h"
#include "../common/print-error.h"

typedef struct
{
  char *socket;
  guint pid;
  GDBusConnection *connection; /* NULL until the handshake has succeeded */
  GVariant *context;           /* the context's properties as an a{sv}; NULL until instance_connect () has succeeded */
  GVariant *shutdown_result;   /* the arguments of the Stopped signal; NULL until it is received */
  guint subscription;
} Instance;

GPtrArray *instances_list (void);
Instance *instances_find (const char *name, GError **error);

void instance_free (Instance *self);
gboolean instance_connect (Instance *self, GError **error);
GVariant *instance_call (Instance *self, const char *path, const char *interface, const char *method,
                         GVariant *arguments, GError **error);
GVariant *instance_wait_for_shutdown (Instance *self, guint timeout_ms);
ExitStatus instance_report_shutdown (Instance *self, gboolean as_json);
ExitStatus print_gerror (GError *error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Instance, instance_free)
