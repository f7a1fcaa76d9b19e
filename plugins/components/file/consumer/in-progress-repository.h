#pragma once

#include <drover/drover.h>

typedef struct InProgressRepository InProgressRepository;

InProgressRepository *in_progress_repository_get (DroverEndpoint *endpoint);
[[nodiscard]] gboolean in_progress_repository_add (InProgressRepository *self, const char *route_id, const char *path,
                                                   gboolean is_shared);
void in_progress_repository_remove (InProgressRepository *self, const char *route_id, const char *path);
