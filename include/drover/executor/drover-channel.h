#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/* A bounded FIFO queue of pointers, which any number of virtual and kernel threads can share. */
typedef struct _DroverChannel DroverChannel;

DROVER_AVAILABLE_IN_0_1
DroverChannel *drover_channel_new (guint capacity, GDestroyNotify free_item);
DROVER_AVAILABLE_IN_0_1
DroverChannel *drover_channel_ref (DroverChannel *self);
DROVER_AVAILABLE_IN_0_1
void drover_channel_unref (DroverChannel *self);

DROVER_AVAILABLE_IN_0_1
gboolean drover_channel_send (DroverChannel *self, gpointer item, gint64 timeout, GCancellable *cancellable,
                              GError **error);
DROVER_AVAILABLE_IN_0_1
gpointer drover_channel_receive (DroverChannel *self, gint64 timeout, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_channel_close (DroverChannel *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverChannel, drover_channel_unref)

#endif

G_END_DECLS
