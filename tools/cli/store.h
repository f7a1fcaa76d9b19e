/* The parts of drover store. */

#pragma once

#include "command.h"

/* store-locate.c */
GPtrArray *locate_stores (const char *const *paths, const char *const *options, GError **error);

/* store-print.c */
GVariant *describe_stored_message (DroverLazyStore *store, DroverStoredMessage *message);
void print_stored_messages (GPtrArray *descriptions, gboolean shows_files, gboolean as_json);
gboolean print_stored_message (DroverLazyStore *store, DroverStoredMessage *message, gboolean as_json, GError **error);
gboolean print_stored_body (DroverStoredMessage *message, GError **error);
