/* Keeps an interpreter off virtual threads' stacks, for callers that hold a lock and therefore cannot park. */

#pragma once

#include <glib.h>

gboolean drover_is_interpreted_function (gconstpointer function);
gboolean drover_try_call_on_kernel_thread (GThreadFunc func, gpointer data, GError **error);
