/* The options of the context itself. To add one, write its setter and an entry in `main_options`. */

#include "main-options-private.h"

#include "config/text-private.h"
#include "executor/manager/executor-manager-private.h"
#include "message/value-limits-private.h"
#include "route/engine/abandoned-forwarder-private.h"

#include <drover/base/drover-error.h>
#include <drover/base/drover-log.h>
#include <drover/lifecycle/drover-default-shutdown-strategy.h>

static gboolean
set_plugin_path (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_plugin_loader_set_path (target->loader, value->text);
  return TRUE;
}

static gboolean
set_context_name (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  g_object_set (target->manager, "context-name", value->text, NULL);
  return TRUE;
}

static gboolean
set_thread_name_pattern (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (!drover_check_thread_name_pattern (value->text, error))
    return FALSE;

  g_object_set (target->manager, "thread-name-pattern", value->text, NULL);
  return TRUE;
}

static gboolean
set_max_in_flight (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (value->number == 0)
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, "max-in-flight must be at least 1, not 0");
      return FALSE;
    }

  if (!drover_option_target_is_dry_run (target))
    drover_engine_set_max_in_flight (target->engine, value->number);
  return TRUE;
}

static gboolean
check_byte_limit (const char *name, gint64 limit, GError **error)
{
  if (limit < 1)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "%s must be at least 1, not %" G_GINT64_FORMAT, name,
                 limit);
  return limit >= 1;
}

static gboolean
set_max_in_flight_bytes (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (!check_byte_limit ("max-in-flight-bytes", value->number, error))
    return FALSE;

  if (!drover_option_target_is_dry_run (target))
    drover_engine_set_max_in_flight_bytes (target->engine, value->number);
  return TRUE;
}

static gboolean
set_max_value_size (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (!check_byte_limit ("max-value-size", value->number, error))
    return FALSE;

  if (!drover_option_target_is_dry_run (target))
    store_relaxed (&drover_max_value_size, value->number);
  return TRUE;
}

static gboolean
set_max_token_size (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (!check_byte_limit ("max-token-size", value->number, error))
    return FALSE;

  if (!drover_option_target_is_dry_run (target))
    store_relaxed (&drover_max_token_size, value->number);
  return TRUE;
}

static gboolean
set_use_breadcrumb (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_engine_set_use_breadcrumb (target->engine, value->boolean);
  return TRUE;
}

static gboolean
set_log_level (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_log_set_level (value->choice);
  return TRUE;
}

static gboolean
set_warn_after (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_stall_monitor_set_threshold (target->stall_monitor, value->number);
  return TRUE;
}

static gboolean
set_reload_enabled (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  target->watches_files = value->boolean;
  return TRUE;
}

static gboolean
set_max_messages (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  target->limits.max_messages = value->number;
  return TRUE;
}

/* A plain number is in seconds, as in Camel. A duration with units is rounded up to whole seconds. */
static gboolean
parse_seconds (const char *name, const char *text, gint64 *seconds, GError **error)
{
  gboolean has_unit = drover_has_duration_unit (text);
  gint64 number;

  if (has_unit ? !drover_parse_duration (text, &number, error)
               : !drover_parse_integer (text, 0, G_MAXINT, &number, error))
    {
      g_prefix_error (error, "%s: ", name);
      return FALSE;
    }

  *seconds = has_unit ? (number + G_USEC_PER_SEC - 1) / G_USEC_PER_SEC : number;
  return TRUE;
}

static gboolean
set_max_seconds (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  return parse_seconds ("duration-max-seconds", value->text, &target->limits.max_seconds, error);
}

static gboolean
set_max_idle_seconds (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  return parse_seconds ("duration-max-idle-seconds", value->text, &target->limits.max_idle_seconds, error);
}

static gboolean
set_auto_startup (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  g_object_set (target->context, "auto-startup", value->boolean, NULL);
  return TRUE;
}

static gboolean
set_shutdown_route (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_engine_set_defers_shutdown (target->engine, value->choice);
  return TRUE;
}

static gboolean
set_shutdown_running_task (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_engine_set_completes_all_tasks (target->engine, value->choice);
  return TRUE;
}

static gboolean
set_virtual_threads (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  g_object_set (target->manager, "virtual-threads", value->boolean, NULL);
  return TRUE;
}

static gboolean
set_strategy (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  g_autoptr (GObject) strategy = drover_name_equal (value->text, "default")
                                     ? G_OBJECT (drover_default_shutdown_strategy_new ())
                                     : drover_plugin_loader_create (target->loader, DROVER_PLUGIN_KIND_STRATEGY,
                                                                    value->text, DROVER_TYPE_SHUTDOWN_STRATEGY, error);
  g_autoptr (GPtrArray) settings = drover_settings_list (target->configuration->settings);

  if (strategy == NULL)
    return FALSE;

  drover_option_target_set_strategy (target, DROVER_SHUTDOWN_STRATEGY (strategy));

  /* The strategy's options must be applied again, to the new object. */
  for (guint i = 0; i < settings->len; i++)
    {
      DroverSetting *setting = settings->pdata[i];

      if (setting->option != NULL && drover_option_skip_strategy_prefix (setting->option) != NULL)
        setting->applied = FALSE;
    }

  return TRUE;
}

static gboolean
set_abandoned_to (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  drover_abandoned_forwarder_set_uri (drover_engine_get_abandoned_forwarder (target->engine), value->node);
  return TRUE;
}

static gboolean
set_await_termination (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  g_object_set (target->manager, "shutdown-await-termination", MAX (value->number, 0) / 1000, NULL);
  return TRUE;
}

static gboolean
set_state_directory (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  g_free (target->store.directory);
  target->store.directory = g_strdup (value->text);
  return TRUE;
}

static gboolean
set_store_enabled (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  target->store_enabled = value->boolean;
  return TRUE;
}

static gboolean
set_store_max_size (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (!check_byte_limit ("store.max-size", value->number, error))
    return FALSE;

  target->store.max_size = value->number;
  return TRUE;
}

/* Loads the plugin, so that a wrong name is reported now and not when a message has to be stored. */
static gboolean
set_store_plugin (DroverOptionTarget *target, const DroverOptionValue *value, GError **error)
{
  if (drover_plugin_loader_load (target->loader, DROVER_PLUGIN_KIND_STORE, value->text, error) == NULL)
    return FALSE;

  g_free (target->store.plugin_name);
  target->store.plugin_name = g_strdup (value->text);
  return TRUE;
}

/* Each option is parsed into its own DroverOptionValue, so the offset is always 0. */
#define OPTION(names, TYPE, ...) { names, DROVER_OPTION_TYPE_##TYPE, 0, __VA_ARGS__ }

static const DroverMainOption main_options[] = {
  { OPTION ("plugin-path", TEXT, NULL, "Colon-separated plugin directories, searched before the installed one"),
    set_plugin_path },
  { OPTION ("main.name context.name", TEXT, "camel-1", "The context's name"), set_context_name },
  /* The loader reads this one. */
  { OPTION ("main.profile", TEXT, NULL,
            "A name such as dev, which also loads the application-dev.properties next to each file") },
  { OPTION ("main.thread-name-pattern", TEXT, NULL,
            "The pattern of thread names, with #camelId#, #counter#, #name# and #longName#"),
    set_thread_name_pattern, .in_dry_run = TRUE },
  { OPTION ("main.max-in-flight", COUNT, "1000", "The number of messages in flight at which each consumer pauses"),
    set_max_in_flight, .in_dry_run = TRUE },
  { OPTION ("main.max-in-flight-bytes", INTEGER, "268435456",
            "The bytes in flight at which each consumer pauses, and at which a seda queue is full"),
    set_max_in_flight_bytes, .in_dry_run = TRUE },
  { OPTION ("main.max-value-size", INTEGER, "1073741824",
            "The maximum bytes of a file that is read whole, or of a computed value, in the whole process"),
    set_max_value_size, .in_dry_run = TRUE },
  { OPTION ("main.max-token-size", INTEGER, "134217728",
            "The maximum bytes of one line or other part of a file that is split, in the whole process"),
    set_max_token_size, .in_dry_run = TRUE },
  { OPTION ("main.use-breadcrumb", BOOLEAN, "false",
            "Whether a missing breadcrumbId header is set to the exchange's id"),
    set_use_breadcrumb },
  { OPTION ("main.log-level", CHOICE, "INFO", "The lowest level that is logged, in the whole process",
            "TRACE DEBUG INFO WARN ERROR OFF"),
    set_log_level, .reloadable = TRUE },
  { OPTION ("main.warn-after", DURATION, "60s",
            "How long a pool may be full, or an exchange stay at one step, before a warning; 0 for none"),
    set_warn_after, .reloadable = TRUE },
  { OPTION ("main.routes-reload-enabled", BOOLEAN, "false",
            "Whether the context reloads when one of its files changes"),
    set_reload_enabled },
  { OPTION ("main.duration-max-messages", COUNT, NULL, "Stops after this many messages"), set_max_messages },
  { OPTION ("main.duration-max-seconds", TEXT, NULL, "Stops after this many seconds, or a duration such as 2m"),
    set_max_seconds, .in_dry_run = TRUE },
  { OPTION ("main.duration-max-idle-seconds", TEXT, NULL,
            "Stops after this many seconds, or a duration such as 2m, with no message"),
    set_max_idle_seconds, .in_dry_run = TRUE },
  { OPTION ("main.auto-startup", BOOLEAN, "true", "Whether routes start with the context"), set_auto_startup },
  { OPTION ("main.shutdown-route", CHOICE, "Default", "The default shutdownRoute of routes", "Default Defer"),
    set_shutdown_route },
  { OPTION ("main.shutdown-running-task", CHOICE, "CompleteCurrentTaskOnly",
            "The default shutdownRunningTask of routes", "CompleteCurrentTaskOnly CompleteAllTasks"),
    set_shutdown_running_task },
  { OPTION ("threads.virtual.enabled main.virtual-threads-enabled", BOOLEAN, "false",
            "Whether virtual is the default factory"),
    set_virtual_threads, .in_dry_run = TRUE },
  { OPTION ("shutdown.strategy", TEXT, "default", "The shutdown strategy: default, delayed, or another plugin"),
    set_strategy, .in_dry_run = TRUE },
  { OPTION ("shutdown.abandoned-to", NODE, NULL,
            "An endpoint that receives the abandoned messages that their source will not redeliver"),
    set_abandoned_to },
  { OPTION ("shutdown.await-termination", DURATION, "10s",
            "The timeout for cancelled tasks to end after a forced shutdown"),
    set_await_termination, .reloadable = TRUE },
  { OPTION ("main.state-directory", TEXT, NULL,
            "The directory of the store; by default $STATE_DIRECTORY, or one under $XDG_STATE_HOME/drover"),
    set_state_directory },
  { OPTION ("store.enabled", BOOLEAN, NULL,
            "Whether there is a store; by default true in drover run, or if main.state-directory is set"),
    set_store_enabled },
  { OPTION ("store.max-size", INTEGER, G_STRINGIFY (DROVER_STORE_DEFAULT_MAX_SIZE),
            "The bytes beyond which the store accepts no message"),
    set_store_max_size, .in_dry_run = TRUE },
  { OPTION ("store.plugin", TEXT, DROVER_STORE_DEFAULT_PLUGIN, "The store plugin"), set_store_plugin,
    .in_dry_run = TRUE },
  { DROVER_OPTIONS_IGNORED (
      "threadpool.enabled main.description main.inflight-repository-browse-enabled main.message-history "
      "main.source-location-enabled main.startup-summary-level main.startup-recorder main.modeline "
      "main.jmx-enabled main.jmx-management-name-pattern main.jmx-management-statistics-level "
      "main.jmx-management-mbeans-level main.load-statistics-enabled main.load-type-converters "
      "main.type-converter-statistics-enabled main.endpoint-runtime-statistics-enabled "
      "main.endpoint-lazy-start-producer main.exchange-factory main.exchange-factory-capacity "
      "main.stream-caching-enabled main.stream-caching-spool-enabled main.stream-caching-spool-directory "
      "main.stream-caching-spool-threshold main.stream-caching-buffer-size main.use-mdc-logging "
      "main.autowired-enabled main.auto-configuration-log-summary main.base-package-scan "
      "main.base-package-scan-enabled main.bean-introspection-logging-level main.bean-post-processor-enabled "
      "main.consumer-template-cache-size main.producer-template-cache-size main.dev-console-enabled "
      "main.extra-shutdown-timeout main.allow-use-original-message main.yaml-dsl-compact-notation-warn "
      "main.main-run-controller main.run-controller main.stream-cache main.management-name-pattern "
      "main.mdc-logging-keys-pattern main.type-converter-exists main.type-converter-exists-logging-level "
      "main.lazy-load-type-converters main.runtime-endpoint-registry-enabled main.shutdown-eager "
      "main.register-endpoint-ids-from-route main.inflight-repository-exchange-enabled main.warn-on-early-shutdown "
      "main.routes-include-pattern main.routes-collector-enabled main.xml-routes jmx.enabled rest.component "
      "main.use-blueprint-property-resolver main.auto-configuration-enabled main.auto-configuration-fail-fast "
      "main.bean-introspection-extended-statistics main.camel-events-timestamp-enabled main.compile-work-dir "
      "main.exchange-factory-statistics-enabled main.jmx-update-route-enabled main.load-health-checks health.enabled "
      "main.log-debug-max-chars main.log-exhausted-message-body main.stream-caching-statistics-enabled "
      "main.stream-caching-spool-rules main.stream-caching-remove-spool-directory-when-stopping") },
  { DROVER_OPTIONS_ONLY ("main.tracing main.trace main.backlog-trace main.backlog-tracing main.debug main.debugging "
                         "main.log-mask main.handle-fault main.use-data-type "
                         "metrics.enabled debug.enabled trace.enabled routecontroller.enabled",
                         "false") },
  { DROVER_OPTIONS_ONLY ("main.case-insensitive-headers", "true") },
  { DROVER_OPTIONS_ONLY ("main.duration-max-action", "shutdown") },
};

/* Returns the `option` members of `main_options` as a table, in the same order. Thread-safe. */
const DroverOption *
drover_main_options_get_table (void)
{
  static DroverOption table[G_N_ELEMENTS (main_options) + 1];
  static gsize is_initialized;

  if (g_once_init_enter (&is_initialized))
    {
      for (gsize i = 0; i < G_N_ELEMENTS (main_options); i++)
        table[i] = main_options[i].option;
      g_once_init_leave (&is_initialized, TRUE);
    }

  return table;
}

/* @name has no "camel." or "drover." prefix. Returns NULL if there is no such option. */
const DroverMainOption *
drover_main_options_find (const char *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (main_options); i++)
    if (drover_name_find (name, main_options[i].option.names) >= 0)
      return &main_options[i];

  return NULL;
}

/* Parses @value and passes it to the setter. @name is the spelling that errors show. */
gboolean
drover_main_option_apply (const DroverMainOption *self, DroverOptionTarget *target, const char *name, DroverNode *value,
                          GError **errors)
{
  const DroverOption table[] = { self->option, { NULL } };
  DroverOptionValue parsed = { .number = 0 };
  gboolean calls_setter = self->set != NULL && (self->in_dry_run || !drover_option_target_is_dry_run (target));
  GError *error = NULL;
  gboolean is_applied =
      drover_options_set ((DroverOptionGroup[]){ { table, &parsed }, { NULL } }, "context", name, value, value, errors)
      && (!calls_setter || self->set (target, &parsed, &error) || drover_node_add_error (value, errors, error));

  drover_options_clear (table, &parsed);
  return is_applied;
}
