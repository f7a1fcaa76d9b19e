/* Serves the static files of camel.server.staticEnabled. Their directory often holds the routes and their secrets too,
 * so only the file types of a web page are served, and no hidden file. */

#include "server-private.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *
find_content_type (const char *name)
{
  static const char *const types[][2] = {
    { ".html", "text/html; charset=utf-8" },
    { ".css", "text/css" },
    { ".js", "text/javascript" },
    { ".mjs", "text/javascript" },
    { ".wasm", "application/wasm" },
    { ".svg", "image/svg+xml" },
    { ".png", "image/png" },
    { ".jpg", "image/jpeg" },
    { ".jpeg", "image/jpeg" },
    { ".gif", "image/gif" },
    { ".webp", "image/webp" },
    { ".ico", "image/x-icon" },
    { ".woff", "font/woff" },
    { ".woff2", "font/woff2" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (types); i++)
    if (g_str_has_suffix (name, types[i][0]))
      return types[i][1];

  return NULL;
}

/* Returns whether it has replied. */
gboolean
static_files_serve (Port *port, HttpRequest *request, const Path *path)
{
  if (port->files_directory == NULL || !pattern_matches (&port->files_pattern, path)
      || (!g_str_equal (request->method, MHD_HTTP_METHOD_GET) && !g_str_equal (request->method, MHD_HTTP_METHOD_HEAD)))
    return FALSE;

  g_autoptr (GString) name = g_string_new (port->files_directory);

  for (guint i = port->files_pattern.n_segments; i < path->n_segments; i++)
    {
      if (*path->segments[i] == '.' || strchr (path->segments[i], '/') != NULL)
        return FALSE;
      g_string_append_printf (name, "/%s", path->segments[i]);
    }

  if (g_file_test (name->str, G_FILE_TEST_IS_DIR))
    g_string_append (name, "/index.html");

  const char *type = find_content_type (name->str);
  int fd = type != NULL ? open (name->str, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  struct stat status;
  struct MHD_Response *response = fd >= 0 && fstat (fd, &status) == 0 && S_ISREG (status.st_mode)
                                      ? MHD_create_response_from_fd64 (status.st_size, fd)
                                      : NULL;

  if (response == NULL)
    {
      if (fd >= 0)
        close (fd);
      return FALSE;
    }

  MHD_add_response_header (response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
  http_request_reply (request, MHD_HTTP_OK, response);
  return TRUE;
}
