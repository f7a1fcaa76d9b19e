/* Detects whether a file is still being written, using Linux file leases. */

#include "write-check.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>

/* Returns FALSE for shared file systems: a lease detects only the writers on this machine. */
gboolean
file_system_has_reliable_leases (int directory_fd)
{
  static const guint32 shared_types[] = {
    NFS_SUPER_MAGIC,
    SMB_SUPER_MAGIC,
    0xff534d42 /* CIFS */,
    0xfe534d42 /* SMB2 */,
    0x65735546 /* FUSE */,
    0x00c36400 /* Ceph */,
    V9FS_MAGIC,
    AFS_FS_MAGIC,
    OCFS2_SUPER_MAGIC,
    AFS_SUPER_MAGIC,
    CODA_SUPER_MAGIC,
    0x0bd00bd0 /* Lustre */,
    0x47504653 /* GPFS */,
    0x19830326 /* BeeGFS */,
    0x01161970 /* GFS2 */,
    0x20030528 /* OrangeFS */,
    0x786f4256 /* vboxsf */
  };
  struct statfs status;

  if (fstatfs (directory_fd, &status) != 0)
    return FALSE;

  for (gsize i = 0; i < G_N_ELEMENTS (shared_types); i++)
    if ((guint32) status.f_type == shared_types[i])
      return FALSE;

  return TRUE;
}

/*
 * Returns whether @name is a regular file, and if so sets @signature. With @try_lease, @writers tells whether a process
 * has the file open for writing: exactly then F_SETLEASE fails with EAGAIN. It also fails, with another errno, on
 * another user's file, which gives WRITERS_UNKNOWN.
 */
gboolean
file_inspect (int directory_fd, const char *name, gboolean try_lease, FileSignature *signature, WriterStatus *writers)
{
  int fd = try_lease ? openat (directory_fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
  struct stat status;

  *writers = WRITERS_UNKNOWN;

  /* If a writer opens the file during the lease, we get a signal. The default, SIGIO, is fatal; SIGURG is ignored. */
  if (fd >= 0 && fcntl (fd, F_SETSIG, SIGURG) == 0)
    {
      if (fcntl (fd, F_SETLEASE, F_RDLCK) == 0)
        *writers = WRITERS_NONE;
      else if (errno == EAGAIN)
        *writers = WRITERS_SOME;
    }

  gboolean is_regular =
      (fd >= 0 ? fstat (fd, &status) : fstatat (directory_fd, name, &status, 0)) == 0 && S_ISREG (status.st_mode);

  /* Closing the descriptor releases the lease. */
  if (fd >= 0)
    close (fd);
  if (is_regular)
    *signature = file_signature_from_stat (&status);

  /* A new file is visible for an instant before its writer is registered, so an empty one proves nothing. */
  if (is_regular && status.st_size == 0 && *writers == WRITERS_NONE)
    *writers = WRITERS_UNKNOWN;
  return is_regular;
}
