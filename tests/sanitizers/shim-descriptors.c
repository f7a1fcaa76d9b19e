/* ThreadSanitizer resets a descriptor's state when it intercepts close(), but it ignores calls from GLib. If it also
 * missed the creation of the next descriptor with that number, it would confuse the two. This wrapper therefore passes
 * a library's close() to the interceptor, with race checks off because the locks that order it are invisible too. */

#include "shim.h"

#include <link.h>
#include <unistd.h>

void AnnotateIgnoreWritesBegin (const char *file, int line);
void AnnotateIgnoreWritesEnd (const char *file, int line);
int __interceptor_close (int fd);

static gboolean
is_drover_code (void *code)
{
  struct dl_find_object object;

  if (_dl_find_object (code, &object) != 0)
    return TRUE;

  const char *slash = strrchr (object.dlfo_link_map->l_name, '/');

  return slash == NULL || strstr (slash, "drover") != NULL;
}

int
close (int fd)
{
  if (is_drover_code (__builtin_return_address (0)))
    return __interceptor_close (fd);

  AnnotateIgnoreWritesBegin (__FILE__, __LINE__);

  int result = __interceptor_close (fd);

  AnnotateIgnoreWritesEnd (__FILE__, __LINE__);
  return result;
}
