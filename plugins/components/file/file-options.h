#pragma once

#include <drover/drover.h>

/* The order is that of the choices of the fileExist option. */
typedef enum : int
{
  FILE_EXIST_OVERRIDE,
  FILE_EXIST_APPEND,
  FILE_EXIST_FAIL,
  FILE_EXIST_IGNORE,
  FILE_EXIST_MOVE,
} FileExistPolicy;

/* The order is that of the choices of the readLock option. */
typedef enum : int
{
  READ_LOCK_LEASE,
  READ_LOCK_CHANGED,
  READ_LOCK_NONE,
  READ_LOCK_MARKER_FILE,
  READ_LOCK_FILE_LOCK,
  READ_LOCK_RENAME,
} ReadLockStrategy;

/*
 * The options of one endpoint, grouped by the type that uses them. The table in file-endpoint.c documents them, and
 * DroverEndpoint owns their strings. They are read-only after file_options_prepare (), so no lock guards them.
 * Durations are in microseconds. A `_source` field is the text that its user compiles.
 */
typedef struct
{
  char *directory;          /* as in the URI, without trailing slashes */
  char *absolute_directory; /* derived */
  char *file_name_source;
  DroverExpression *file_name; /* derived; NULL without fileName */
  char *done_file_name;
  char *charset;
  gboolean auto_create;

  struct
  {
    gboolean directory_must_exist;
    gint64 initial_delay;
    gint64 delay;
    int time_unit;
    gboolean use_fixed_delay;
    gboolean greedy;
    gint64 repeat_count;
    gint64 backoff_idle_threshold;
    gint64 backoff_multiplier;
    gboolean send_empty_message_when_idle;
    char *pre_move;
  } consumer;

  struct
  {
    gboolean recursive;
    gint64 min_depth;
    gint64 max_depth;
    gint64 max_messages_per_poll;
    gboolean limit_before_sort;
    gboolean pre_sort;
    ReadLockStrategy read_lock;
    gint64 min_stable_time;
  } scanner;

  struct
  {
    char *include_source;
    char *exclude_source;
    char *include_extensions;
    char *exclude_extensions;
    char *ant_include;
    char *ant_exclude;
    gboolean ant_case_sensitive;
    char *file_predicate_source;
    char *directory_predicate_source;
    gboolean include_hidden_files;
    gboolean include_hidden_directories;
    gint64 min_age;
    gint64 min_length;
  } filter;

  struct
  {
    char *sort_by_source;
    gboolean shuffle;
  } sorter;

  struct
  {
    gboolean enabled;
    char *key_source;
  } idempotent;

  struct
  {
    gboolean noop;
    gboolean delete;
    char *move_source;
    char *move_failed_source;
  } completion;

  struct
  {
    FileExistPolicy file_exist;
    char *move_existing_source;
    char *append_chars;
    char *chmod_source;
    guint64 mode; /* derived from chmod_source */
    gboolean flatten;
    gboolean keep_last_modified;
    gboolean force_writes;
    gboolean allow_null_body;
  } producer;
} FileOptions;

gboolean file_options_prepare (FileOptions *self, GError **error);
void file_options_clear (FileOptions *self);

/* iconv uses the host's byte order for this charset, where RFC 2781 and Java use big-endian. @charset may be NULL. */
static inline gboolean
file_charset_is_utf16 (const char *charset)
{
  return charset != NULL && (g_ascii_strcasecmp (charset, "UTF-16") == 0 || g_ascii_strcasecmp (charset, "UTF16") == 0);
}
