/* Where the shared library's plugins are installed. The static library has plugin-directory-static.c instead. */

#include "plugin-private.h"

#include <dlfcn.h>

static char *installed_directory;

/* Runs at load time, because the library's path may be relative and the program may change its working directory. */
__attribute__ ((constructor)) static void
find_installed_directory (void)
{
  Dl_info library;

  dladdr (&installed_directory, &library);

  g_autofree char *directory = g_path_get_dirname (library.dli_fname);
  g_autofree char *absolute = g_canonicalize_filename (directory, NULL);

  installed_directory = g_build_filename (absolute, PLUGIN_DIRECTORY_NAME, NULL);
}

const char *
drover_get_installed_plugin_directory (void)
{
  return installed_directory;
}
