#pragma once

#include "file-record.h"
#include "rate-limited-log.h"

[[nodiscard]] gboolean pre_move_acquire (FileRecord *record, const FileOptions *options, RateLimitedLog *log);
void pre_move_release (FileRecord *record, const FileOptions *options, gboolean is_removed);
void pre_move_recover_orphans (const FileOptions *options, const char *route_id);
