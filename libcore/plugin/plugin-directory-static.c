/* The static library loads no plugin file: that would map the shared library, whose types would be registered twice. */

#include "plugin-private.h"

const char *
drover_get_installed_plugin_directory (void)
{
  return NULL;
}
