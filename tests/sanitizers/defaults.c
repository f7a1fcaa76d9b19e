/* Default options for every sanitized executable, compiled in so that they do not depend on the environment. */

#define GLIB_DISABLE_DEPRECATION_WARNINGS
#include <glib.h>

const char *__asan_default_options (void);
const char *__tsan_default_options (void);
const char *__tsan_default_suppressions (void);

/* Up to GCC 13, the sanitizers assume that a plugin's TLS block at offset 16 in a page has a glibc 2.19 header, and
 * crash on the range that they read from it. The blocks come from malloc(), so the leak checker scans them even without
 * this interceptor. */
#define DISABLE_TLS_INTERCEPTOR "intercept_tls_get_addr=0"

const char *
__asan_default_options (void)
{
  return DISABLE_TLS_INTERCEPTOR;
}

const char *
__tsan_default_options (void)
{
  return DISABLE_TLS_INTERCEPTOR ":halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0";
}

/* These suppressions stop ThreadSanitizer from recording the malloc() and memcpy() calls that these libraries make
 * under locks that cannot be wrapped. They hide no report about Drover: every access by its code is still checked,
 * including those in callbacks from GLib, and so is every g_free() that it calls.
 *
 * The last one is for the thread that runs a shutdown after a signal. It is joined when its context is freed, which a
 * process that a blocked shutdown ends with _exit() never does. */
const char *
__tsan_default_suppressions (void)
{
  return "called_from_lib:librdkafka.so\n"
         "called_from_lib:libglib-2.0.so\n"
         "called_from_lib:libgobject-2.0.so\n"
         "called_from_lib:libgio-2.0.so\n"
         "thread:signal-handler.c\n";
}

/* Before GLib 2.76, GSlice reuses memory without the sanitizers noticing. This is equivalent to G_SLICE=always-malloc,
 * and must run before GObject's constructor. */
static void
bypass_slice_allocator (void)
{
  g_slice_set_config (G_SLICE_CONFIG_ALWAYS_MALLOC, TRUE);
}

__attribute__ ((section (".preinit_array"),
                used)) static void (*const before_constructors) (void) = bypass_slice_allocator;
