/* The paths, message headers and retry time of one file of the consumer. */

#include "file-record.h"

#include <drover/drover-unstable.h>
#include <internal/backoff.h>

constexpr gint64 MIN_RETRY_DELAY = 100 * G_TIME_SPAN_MILLISECOND;
constexpr gint64 MAX_RETRY_DELAY = 5 * G_TIME_SPAN_MINUTE;

/* Free the result with g_free (). */
FileRecord *
file_record_new (const char *name)
{
  gsize size = strlen (name) + 1;
  FileRecord *self = g_malloc0 (sizeof (FileRecord) + size);

  memcpy (self->name, name, size);
  return self;
}

/* Returns the absolute path at which the scan found the file. */
char *
file_record_build_original_path (const FileRecord *self, const FileOptions *options)
{
  return g_build_filename (options->absolute_directory, self->name, NULL);
}

static char *
build_path_from (const FileRecord *self, const FileOptions *options, const char *directory)
{
  return g_build_filename (directory, self->is_pre_moved ? options->consumer.pre_move : "", self->name, NULL);
}

/* Returns the absolute path at which the file is now, which differs from the original path after preMove. */
char *
file_record_build_current_path (const FileRecord *self, const FileOptions *options)
{
  return build_path_from (self, options, options->absolute_directory);
}

static void
set_text_header (DroverExchange *exchange, const char *header, const char *text)
{
  drover_exchange_set_header (exchange, header, drover_value_new_text (text, -1));
}

DroverValue *
file_record_create_body (const FileRecord *self, const char *current_path)
{
  return drover_value_new_file_version (current_path, self->signature.size, self->signature.inode,
                                        self->signature.modified_ns);
}

/* Returns an exchange with the file as its body, and with Camel's file headers. It does not read the file. */
DroverExchange *
file_record_create_exchange (const FileRecord *self, const FileOptions *options)
{
  g_autofree char *absolute_path = file_record_build_current_path (self, options);
  DroverExchange *exchange = drover_exchange_new ();
  g_autoptr (DroverValue) name = drover_value_new_text (self->name, -1);
  g_autoptr (DroverValue) modified = drover_value_new_integer (self->signature.modified_ns / 1'000'000);
  g_autofree char *path = build_path_from (self, options, options->directory);
  char *last_slash = strrchr (path, '/');

  drover_exchange_set_body (exchange, file_record_create_body (self, absolute_path));
  set_text_header (exchange, "CamelFileNameOnly", last_slash + 1);
  drover_exchange_set_header (exchange, "CamelFileName", drover_value_ref (name));
  drover_exchange_set_header (exchange, "CamelFileNameConsumed", drover_value_ref (name));
  drover_exchange_set_header (exchange, "CamelFileAbsolute", drover_value_new_boolean (g_path_is_absolute (path)));
  set_text_header (exchange, "CamelFileAbsolutePath", absolute_path);
  set_text_header (exchange, "CamelFilePath", path);
  drover_exchange_set_header (exchange, "CamelFileRelativePath", drover_value_ref (name));
  drover_exchange_set_header (exchange, "CamelFileParent", drover_value_new_text (path, last_slash - path));
  drover_exchange_set_header (exchange, "CamelFileLength", drover_value_new_integer (self->signature.size));
  drover_exchange_set_header (exchange, "CamelFileLastModified", drover_value_ref (modified));
  drover_exchange_set_header (exchange, "CamelMessageTimestamp", drover_value_ref (modified));
  return exchange;
}

/* Records a failure. The retry delay starts at the poll delay, and doubles with each consecutive failure. */
void
file_record_schedule_retry (FileRecord *self, const FileOptions *options)
{
  gint64 initial_delay = CLAMP (options->consumer.delay, MIN_RETRY_DELAY, MAX_RETRY_DELAY);

  self->retry_time = g_get_monotonic_time () + backoff_get_delay (initial_delay, MAX_RETRY_DELAY, self->failure_count);
  self->failure_count++;
}
