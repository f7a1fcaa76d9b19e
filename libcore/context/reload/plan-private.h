/* A reload plan: the current content of a context's files, validated, and how it differs from what is running.
 * Creating a plan leaves the routes and options as they are. It is used in the context's main context. */

#pragma once

#include "context/loader/route-definition-private.h"
#include "context/options/option-target-private.h"
#include "route/engine/uri-set-private.h"
#include "settings-diff-private.h"

typedef struct
{
  DroverOptionTarget *target;         /* the running context's; it has the old configuration */
  DroverConfiguration *configuration; /* the new one */
  guint copied_setting_count;         /* the length of the old settings when they were copied to `configuration` */
  DroverSettingsDiff *diff;
  DroverOptionTarget dry_run; /* validates the options of `configuration`, and builds its profiles and defaults */

  GPtrArray *old_routes; /* changed or removed, in startup order */
  GPtrArray *new_routes; /* changed or added, in the order of their definitions */
  guint changed_count;
  guint unchanged_count;

  /* drover_reload_plan_swap () exchanges these, and `dry_run.component_table`, with the context's. */
  GHashTable *changed_profiles; /* id → a profile, or NULL */
  GHashTable *changed_pools;    /* id → a registered pool, or NULL */
  GPtrArray *declared_pools;
  DroverUriSet *declared_uris;
} DroverReloadPlan;

/* plan.c */
DroverReloadPlan *drover_reload_plan_new (DroverOptionTarget *target, GError **errors);
void drover_reload_plan_free (DroverReloadPlan *self);

/* plan-options.c */
gboolean drover_reload_plan_validate_options (DroverReloadPlan *self, GError **errors);
void drover_reload_plan_compare_pools (DroverReloadPlan *self);
void drover_reload_plan_swap (DroverReloadPlan *self);
void drover_reload_plan_commit_options (DroverReloadPlan *self);
void drover_reload_plan_shut_down_replaced_pools (DroverReloadPlan *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverReloadPlan, drover_reload_plan_free)
