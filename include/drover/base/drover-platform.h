#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

DROVER_AVAILABLE_IN_0_1
guint drover_get_cpu_count (void);

G_END_DECLS
