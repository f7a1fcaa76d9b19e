/*
 * The file component. The endpoint declares the options, and delegates to a FileConsumer (from: file:…) and a
 * FileProducer (to: file:…).
 */

#include "../../common/polling.h"
#include "consumer/file-consumer.h"
#include "file-producer.h"
#include "file-syncer.h"

#define DROVER_TYPE_FILE_ENDPOINT (drover_file_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverFileEndpoint, drover_file_endpoint, DROVER, FILE_ENDPOINT, DroverEndpoint)

struct _DroverFileEndpoint
{
  DroverEndpoint parent_instance;
  FileOptions options;
  FileConsumer *consumer;
  FileProducer *producer;
};

G_DEFINE_FINAL_TYPE (DroverFileEndpoint, drover_file_endpoint, DROVER_TYPE_ENDPOINT)

#define OPTION(name, TYPE, field, ...) DROVER_OPTION (name, TYPE, DroverFileEndpoint, options.field, __VA_ARGS__)

static const DroverOption option_table[] = {
  OPTION ("directoryName", TEXT, directory, NULL, "The directory", .required = TRUE),
  OPTION ("fileName", TEXT, file_name_source, NULL,
          "The only file to consume, or the name to write; may contain ${…}. By default a producer uses the header "
          "CamelFileName, or else the exchange id"),
  OPTION ("autoCreate", BOOLEAN, auto_create, "true", "Whether missing directories are created"),
  OPTION ("initialDelay", DURATION, consumer.initial_delay, "1s", "The delay before the first poll"),
  OPTION ("delay", DURATION, consumer.delay, "500", "The delay from the end of one batch to the next poll"),
  OPTION ("timeUnit", CHOICE, consumer.time_unit, "MILLISECONDS", "The unit of initialDelay and delay",
          POLLING_TIME_UNITS),
  OPTION ("useFixedDelay", BOOLEAN, consumer.use_fixed_delay, "true",
          "If false, delay is measured from the start of the batch"),
  OPTION ("backoffIdleThreshold", COUNT, consumer.backoff_idle_threshold, "0",
          "The number of consecutive empty polls after which the consumer backs off"),
  OPTION ("backoffMultiplier", COUNT, consumer.backoff_multiplier, "0", "The number of polls that a back-off skips"),
  OPTION ("sendEmptyMessageWhenIdle", BOOLEAN, consumer.send_empty_message_when_idle, "false",
          "Whether an empty poll produces an empty message"),
  OPTION ("maxMessagesPerPoll", INTEGER, scanner.max_messages_per_poll, "0",
          "The maximum number of files in one batch; 0 for no limit"),
  OPTION ("recursive", BOOLEAN, scanner.recursive, "false", "Whether files in subdirectories are consumed too"),
  OPTION ("include", TEXT, filter.include_source, NULL,
          "A case-insensitive regular expression that the file name must match"),
  OPTION ("exclude", TEXT, filter.exclude_source, NULL,
          "A case-insensitive regular expression that the file name must not match"),
  OPTION ("includeExt", TEXT, filter.include_extensions, NULL,
          "Comma-separated extensions, of which the file must have one"),
  OPTION ("excludeExt", TEXT, filter.exclude_extensions, NULL,
          "Comma-separated extensions that the file must not have"),
  OPTION ("antInclude", TEXT, filter.ant_include, NULL,
          "Comma-separated patterns such as **/*.txt, of which the relative path must match one"),
  OPTION ("antExclude", TEXT, filter.ant_exclude, NULL,
          "Comma-separated patterns that the relative path must not match"),
  OPTION ("antFilterCaseSensitive", BOOLEAN, filter.ant_case_sensitive, "true",
          "Whether antInclude and antExclude are case-sensitive"),
  OPTION ("filterFile", TEXT, filter.file_predicate_source, NULL,
          "A predicate in the simple language that a file must satisfy"),
  OPTION ("filterDirectory", TEXT, filter.directory_predicate_source, NULL,
          "A predicate in the simple language that a subdirectory must satisfy"),
  OPTION ("minDepth", COUNT, scanner.min_depth, "0",
          "The minimum depth of a consumed file; files directly in the directory have depth 1"),
  OPTION ("maxDepth", COUNT, scanner.max_depth, "100", "The maximum depth of a consumed file"),
  OPTION ("sortBy", TEXT, sorter.sort_by_source, NULL,
          "The sort order of a batch, such as reverse:file:length;ignoreCase:file:name; by default the file name"),
  OPTION ("shuffle", BOOLEAN, sorter.shuffle, "false", "Whether a batch is in random order"),
  OPTION ("eagerMaxMessagesPerPoll", BOOLEAN, scanner.limit_before_sort, "true",
          "Whether maxMessagesPerPoll is applied before sorting"),
  OPTION ("preSort", BOOLEAN, scanner.pre_sort, "false", "If true, the same as eagerMaxMessagesPerPoll=false"),
  OPTION ("greedy", BOOLEAN, consumer.greedy, "false",
          "Whether the next poll follows a non-empty batch without a delay"),
  OPTION ("repeatCount", COUNT, consumer.repeat_count, "0", "The number of polls; 0 for no limit"),
  OPTION ("startingDirectoryMustExist directoryMustExist", BOOLEAN, consumer.directory_must_exist, "false",
          "Whether the route fails to start if the directory is missing"),
  OPTION ("idempotent", BOOLEAN, idempotent.enabled, NULL,
          "Whether a file is skipped if its key was already delivered in this run; true with noop"),
  OPTION ("idempotentKey", TEXT, idempotent.key_source, NULL, "The key for idempotent; by default the path"),
  OPTION ("doneFileName", TEXT, done_file_name, NULL,
          "The name of a file that marks another as complete, such as ${file:name}.done. A consumer waits for it; a "
          "producer writes it."),
  OPTION ("charset", TEXT, charset, NULL,
          "The encoding of the files, converted from and to UTF-8; by default bytes are not converted"),
  OPTION ("includeHiddenFiles", BOOLEAN, filter.include_hidden_files, "false",
          "Whether files whose names start with a dot are consumed"),
  OPTION ("includeHiddenDirs", BOOLEAN, filter.include_hidden_directories, "false",
          "Whether subdirectories whose names start with a dot are scanned"),
  OPTION ("readLock", CHOICE, scanner.read_lock, "lease",
          "How the consumer detects that a file is still being written: changed waits for a stable size and "
          "modification time; none does not check; the others check for an open writer. markerFile and fileLock also "
          "lock the file against other processes.",
          "lease changed none markerFile fileLock rename"),
  OPTION ("readLockCheckInterval", DURATION, scanner.min_stable_time, "1s",
          "How long the size and modification time must be stable, where that check applies"),
  OPTION ("readLockMinAge", DURATION, filter.min_age, "0", "The minimum age of a consumed file"),
  OPTION ("readLockMinLength", INTEGER, filter.min_length, "0", "The minimum size of a consumed file, in bytes"),
  OPTION ("preMove", TEXT, consumer.pre_move, NULL,
          "A subdirectory to which a file is moved while its message is in flight"),
  OPTION ("noop", BOOLEAN, completion.noop, "false",
          "Whether a delivered file is left where it is, and not consumed again in this run"),
  OPTION ("delete", BOOLEAN, completion.delete, "false", "Whether a delivered file is deleted"),
  OPTION (
      "move", TEXT, completion.move_source, NULL,
      "Where a delivered file is moved: a directory, or with ${…} a path including the file name; by default .camel"),
  OPTION ("moveFailed", TEXT, completion.move_failed_source, NULL,
          "Where a file is moved if its message failed; by default it is not moved, and is retried with exponential "
          "back-off"),
  OPTION ("fileExist", CHOICE, producer.file_exist, "Override", "What a producer does if the file exists",
          "Override Append Fail Ignore Move"),
  OPTION ("moveExisting", TEXT, producer.move_existing_source, NULL, "Where fileExist=Move moves the existing file"),
  OPTION ("appendChars", TEXT, producer.append_chars, NULL, "Text that is written after the body"),
  OPTION ("flatten", BOOLEAN, producer.flatten, "false", "Whether leading directories are stripped from the file name"),
  OPTION ("chmod", TEXT, producer.chmod_source, NULL, "The permissions of a written file, in octal"),
  OPTION ("keepLastModified", BOOLEAN, producer.keep_last_modified, "false",
          "Whether the modification time of a written file is set from CamelFileLastModified"),
  OPTION ("forceWrites", BOOLEAN, producer.force_writes, "true",
          "Whether a written file and its directory are synced before the message's source is acknowledged"),
  OPTION ("allowNullBody", BOOLEAN, producer.allow_null_body, "false",
          "Whether a message with no body produces an empty file instead of an error"),
  DROVER_OPTIONS_IGNORED (
      "tempPrefix tempFileName eagerDeleteTargetFile bufferSize runLoggingLevel copyAndDeleteOnRenameFail "
      "readLockTimeout readLockLoggingLevel readLockMarkerFile readLockDeleteOrphanLockFiles "
      "renameUsingCopy autoCreateStepwise browseLimit idempotentEager localWorkDirectory"),
  DROVER_OPTIONS_ONLY ("jailStartingDirectory startScheduler", "true"),
  { NULL },
};

/* Creates both the consumer and the producer, so that every option is validated however the endpoint is used. */
static gboolean
drover_file_endpoint_prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverFileEndpoint *self = DROVER_FILE_ENDPOINT (endpoint);

  return file_options_prepare (&self->options, error)
         && (self->consumer = file_consumer_new (endpoint, &self->options, error)) != NULL
         && (self->producer = file_producer_new (endpoint, &self->options, error)) != NULL;
}

static DroverProgress
drover_file_endpoint_send (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  GError *error = NULL;

  if (!file_producer_write (DROVER_FILE_ENDPOINT (endpoint)->producer, exchange, &error))
    drover_exchange_take_error (exchange, error);
  return DROVER_PROGRESS_DONE;
}

static gboolean
drover_file_endpoint_start (DroverEndpoint *endpoint, GError **error)
{
  return file_consumer_start (DROVER_FILE_ENDPOINT (endpoint)->consumer, error);
}

static void
drover_file_endpoint_set_intake (DroverEndpoint *endpoint, DroverIntake state)
{
  file_consumer_set_state (DROVER_FILE_ENDPOINT (endpoint)->consumer, state);
}

static DroverExchange *
drover_file_endpoint_fetch (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  return file_consumer_fetch (DROVER_FILE_ENDPOINT (endpoint)->consumer, ack_handle);
}

static void
drover_file_endpoint_reply (DroverEndpoint *endpoint, gpointer ack_handle, DroverExchange *exchange,
                            const GError *error)
{
  file_consumer_record_result (DROVER_FILE_ENDPOINT (endpoint)->consumer, ack_handle, exchange);
}

static void
drover_file_endpoint_acknowledge (DroverEndpoint *endpoint, gpointer ack_handle, const GError *error)
{
  file_consumer_acknowledge (DROVER_FILE_ENDPOINT (endpoint)->consumer, ack_handle, error);
}

static guint
drover_file_endpoint_get_pending (DroverEndpoint *endpoint)
{
  return file_consumer_get_pending_count (DROVER_FILE_ENDPOINT (endpoint)->consumer);
}

static void
drover_file_endpoint_finalize (GObject *object)
{
  DroverFileEndpoint *self = DROVER_FILE_ENDPOINT (object);

  g_clear_pointer (&self->producer, file_producer_free);
  g_clear_pointer (&self->consumer, file_consumer_free);
  file_options_clear (&self->options);

  G_OBJECT_CLASS (drover_file_endpoint_parent_class)->finalize (object);
}

static void
drover_file_endpoint_class_init (DroverFileEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_file_endpoint_finalize;
  endpoint_class->options = option_table;
  endpoint_class->shared_type = DROVER_TYPE_FILE_SYNCER;
  endpoint_class->flags = DROVER_ENDPOINT_FLAGS_BLOCKING;
  endpoint_class->prepare = drover_file_endpoint_prepare;
  endpoint_class->send = drover_file_endpoint_send;
  endpoint_class->start = drover_file_endpoint_start;
  endpoint_class->set_intake = drover_file_endpoint_set_intake;
  endpoint_class->fetch = drover_file_endpoint_fetch;
  endpoint_class->reply = drover_file_endpoint_reply;
  endpoint_class->acknowledge = drover_file_endpoint_acknowledge;
  endpoint_class->get_pending = drover_file_endpoint_get_pending;
}

static void
drover_file_endpoint_init (DroverFileEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "file", "Consumes files from a directory, and writes files atomically",
                      drover_file_endpoint_get_type)
