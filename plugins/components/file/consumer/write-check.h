#pragma once

#include "file-record.h"

/* Whether any process has a file open for writing. */
typedef enum
{
  WRITERS_NONE,
  WRITERS_SOME,
  WRITERS_UNKNOWN,
} WriterStatus;

gboolean file_system_has_reliable_leases (int directory_fd);
gboolean file_inspect (int directory_fd, const char *name, gboolean try_lease, FileSignature *signature,
                       WriterStatus *writers);
