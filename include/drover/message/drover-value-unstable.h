/* UNSTABLE: the part of <drover/drover-unstable.h> that concerns values. */

#pragma once

#include <drover/message/drover-value.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/* For the file component. */
DROVER_AVAILABLE_IN_0_2
DroverValue *drover_value_new_file_version (const char *path, guint64 size, guint64 inode, gint64 modified_ns);
DROVER_AVAILABLE_IN_0_2
gboolean drover_value_check_file_version (DroverValue *self, int fd, GError **error);

#endif

G_END_DECLS
