/* Tells whether the owner of a claim is still alive. Not thread-safe. */

#pragma once

#include <gio/gio.h>

typedef struct _OwnerLock OwnerLock;

OwnerLock *owner_lock_new (const char *path, GError **error);
void owner_lock_free (OwnerLock *self);
gint64 owner_lock_get_token (OwnerLock *self);
gboolean owner_lock_is_alive (OwnerLock *self, gint64 token);
