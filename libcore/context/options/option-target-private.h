/* The objects that the camel.* and drover.* options are applied to. Not thread-safe.
 *
 * A context has one target. A reload validates the new options on a second, the dry-run target, which has a temporary
 * manager, strategy and component table, and no engine or controller. A dry run has no effect on the context. */

#pragma once

#include "config/option-private.h"
#include "context/loader/configuration-private.h"
#include "context/monitor/stall-monitor-private.h"
#include "route/engine/engine-private.h"
#include "store/lazy-store-private.h"

#include <drover/lifecycle/drover-shutdown-strategy.h>

/* The limits at which the context stops itself; 0 means no limit. */
typedef struct
{
  gint64 max_messages;
  gint64 max_seconds;
  gint64 max_idle_seconds;
} DroverDurationLimits;

/* A management plugin that an option or drover_context_offer_management () has named. */
typedef struct
{
  char *name;
  gboolean enabled;      /* the option NAME.enabled, or -1 if it is unset */
  gboolean is_requested; /* it was offered, or another of its options is set */
  GObject *plugin;       /* NULL until it is loaded */
  gboolean is_started;
} DroverManagementSlot;

typedef struct
{
  /* Borrowed, except that a dry run owns `manager`. */
  DroverConfiguration *configuration;
  DroverPluginLoader *loader;
  DroverExecutorManager *manager;
  GType management_type; /* the interface that management plugins must implement */

  /* Borrowed; NULL in a dry run. */
  GObject *context;
  DroverController *controller;
  DroverEngine *engine;
  DroverStallMonitor *stall_monitor;

  /* Only in a dry run. Otherwise the controller and the engine hold them. */
  DroverShutdownStrategy *strategy;
  DroverComponentTable *component_table;

  /* Written by the options. */
  GHashTable *profile_locations;    /* DroverThreadPoolProfile → the value node of its last option */
  GHashTable *unconfirmed_profiles; /* the id of each profile that a user has configured and that has not been checked
 * for use → the key node of its last option */
  GHashTable *reported_profiles;    /* a set: the ids that have been logged as unused */
  GPtrArray *management_slots;      /* DroverManagementSlot */
  DroverDurationLimits limits;
  gboolean watches_files;
  DroverStoreOptions store;
  gboolean store_enabled;    /* the option store.enabled, or -1 if it is unset */
  gboolean is_store_offered; /* set by drover_context_offer_store () */
} DroverOptionTarget;

static inline gboolean
drover_option_target_is_dry_run (DroverOptionTarget *self)
{
  return self->context == NULL;
}

/* option-target.c */
void drover_option_target_init (DroverOptionTarget *self);
void drover_option_target_init_dry_run (DroverOptionTarget *self, DroverOptionTarget *live_target,
                                        DroverConfiguration *configuration);
void drover_option_target_clear (DroverOptionTarget *self);
GObject *drover_option_target_get_strategy (DroverOptionTarget *self);
void drover_option_target_set_strategy (DroverOptionTarget *self, DroverShutdownStrategy *strategy);
gboolean drover_option_target_create_pools (DroverOptionTarget *self, GError **errors);

/* dispatch.c */
gboolean drover_option_target_apply_plugin_path (DroverOptionTarget *self, GError **errors);
gboolean drover_option_target_apply_all (DroverOptionTarget *self, GError **errors);
gboolean drover_option_target_fail_unknown (DroverOptionTarget *self, DroverSetting *setting, const char *name,
                                            GObject *owner, GError **errors);
gboolean drover_option_is_reloadable (const char *option, GObject *strategy);

/* keys.c */
const char *drover_option_skip_strategy_prefix (const char *option);
gboolean drover_setting_is_option (DroverSetting *self);
void drover_settings_mark_user_keys (DroverSettings *self, GPtrArray *item_lists);
void drover_settings_add_environment (DroverSettings *self);

/* component-options.c */
char *drover_option_dup_component_key (const char *option);
gboolean drover_option_target_apply_component_option (DroverOptionTarget *self, DroverSetting *setting,
                                                      const char *component_key, DroverNode *value, GError **errors);

/* profile-options.c */
gboolean drover_option_target_apply_pool_option (DroverOptionTarget *self, DroverSetting *setting, const char *suffix,
                                                 DroverNode *value, GError **errors);
gboolean drover_option_target_check_profiles (DroverOptionTarget *self, GError **errors);
void drover_option_target_warn_of_unused_profiles (DroverOptionTarget *self);
void drover_option_target_skip_unused_profiles (DroverOptionTarget *self);

/* management-options.c */
void drover_management_slot_free (DroverManagementSlot *self);
gboolean drover_management_slot_is_enabled (const DroverManagementSlot *self);
DroverManagementSlot *drover_option_target_ensure_management_slot (DroverOptionTarget *self, const char *name);
gboolean drover_option_target_load_management (DroverOptionTarget *self, DroverManagementSlot *slot, GError **error);
gboolean drover_option_target_apply_management_option (DroverOptionTarget *self, DroverSetting *setting,
                                                       const char *suffix, DroverNode *value, GError **errors);
