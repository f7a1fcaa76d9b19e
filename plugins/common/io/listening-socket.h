#pragma once

#include <gio/gio.h>

/* Returns a non-blocking TCP socket that listens on @host and @port, which the caller closes, or -1. If @port is 0, it
 * is set to the port that the kernel chose. As in Java, an IPv4 address of @host is preferred. */
[[nodiscard]] int listening_socket_open (const char *host, guint16 *port, gboolean reuses_address, int backlog,
                                         GError **error);
