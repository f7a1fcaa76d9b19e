/* Each open store has a random token, and an open file description lock on the byte at that offset of an empty file.
 *
 * It takes the lock before it writes the token to any row, and the kernel drops the lock when the store is closed or
 * its process dies. So a token in a row is alive exactly while its byte is locked. Unlike a process id, this holds
 * across PID namespaces and reboots, and between two stores of one process. */

#include "owner-lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

struct _OwnerLock
{
  int descriptor;
  gint64 token;
};

static struct flock
get_range (gint64 token)
{
  return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = token, .l_len = 1 };
}

OwnerLock *
owner_lock_new (const char *path, GError **error)
{
  int descriptor = open (path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  guint64 random_bits = 0;
  gboolean has_token = descriptor >= 0 && getentropy (&random_bits, sizeof random_bits) == 0;
  struct flock range = get_range ((gint64) (random_bits >> 2) + 1);

  if (!has_token || fcntl (descriptor, F_OFD_SETLK, &range) != 0)
    {
      int code = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code), "cannot lock %s: %s", path, g_strerror (code));
      if (descriptor >= 0)
        close (descriptor);
      return NULL;
    }

  OwnerLock *self = g_new (OwnerLock, 1);

  *self = (OwnerLock){ descriptor, range.l_start };
  return self;
}

void
owner_lock_free (OwnerLock *self)
{
  close (self->descriptor);
  g_free (self);
}

/* Returns a positive number. */
gint64
owner_lock_get_token (OwnerLock *self)
{
  return self->token;
}

/* An owner whose lock cannot be tested counts as alive, so that its messages are not restored twice. */
gboolean
owner_lock_is_alive (OwnerLock *self, gint64 token)
{
  struct flock range = get_range (token);

  return token == self->token || fcntl (self->descriptor, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}
