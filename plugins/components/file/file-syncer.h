#pragma once

#include <drover/drover.h>

#define DROVER_TYPE_FILE_SYNCER (drover_file_syncer_get_type ())
G_DECLARE_FINAL_TYPE (DroverFileSyncer, drover_file_syncer, DROVER, FILE_SYNCER, GObject)

[[nodiscard]] gboolean file_syncer_supports (int fd);
[[nodiscard]] gboolean file_syncer_add (DroverFileSyncer *self, DroverExecutor *pool, int fd, const char *directory,
                                        gboolean directory_is_new, DroverExchange *exchange);
