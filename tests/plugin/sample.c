/* A sample plugin. It is built once as a valid plugin, and once for each load error. */

#include <drover/drover.h>

#if defined(SAMPLE_NEWER)
#undef DROVER_PLUGIN_ABI
#define DROVER_PLUGIN_ABI 1000
#endif

GType sample_absent_get_type (void);

G_GNUC_UNUSED static gboolean
fail_initialization (GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "no such device");
  return FALSE;
}

#if defined(SAMPLE_UNRESOLVED)
DROVER_DEFINE_PLUGIN (POOL, SAMPLE_NAME, "A sample", sample_absent_get_type)
#elif defined(SAMPLE_FAILING)
DROVER_DEFINE_PLUGIN (POOL, SAMPLE_NAME, "A sample", g_cancellable_get_type, fail_initialization)
#elif defined(SAMPLE_MISNAMED)
DROVER_DEFINE_PLUGIN (POOL, "other", "A sample", g_cancellable_get_type)
#elif !defined(SAMPLE_UNDEFINED)
static const DroverPluginName others[] = { { "second", "Another", g_menu_get_type }, { NULL } };

DROVER_DEFINE_PLUGIN (POOL, SAMPLE_NAME, "A sample", g_cancellable_get_type, .others = others)
#endif
