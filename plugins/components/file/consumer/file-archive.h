#pragma once

#include <glib.h>

void file_archive_begin_run (void);
[[nodiscard]] gboolean file_archive (const char *path, const char *target, GError **error);
