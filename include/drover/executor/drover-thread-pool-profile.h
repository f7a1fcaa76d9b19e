#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverRejectedPolicy:
 * @DROVER_REJECTED_POLICY_CALLER_RUNS: the submitter runs the task itself
 * @DROVER_REJECTED_POLICY_ABORT: the submission fails with %DROVER_ERROR_REJECTED
 * @DROVER_REJECTED_POLICY_BLOCK: the submitter waits for capacity; a task of the same pool runs the new task itself
 *
 * What happens to a task that is submitted to a full pool.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_REJECTED_POLICY_CALLER_RUNS,
  DROVER_REJECTED_POLICY_ABORT,
  DROVER_REJECTED_POLICY_BLOCK,
} DroverRejectedPolicy;

/**
 * DroverTimeUnit:
 * @DROVER_TIME_UNIT_NANOSECONDS: nanoseconds
 * @DROVER_TIME_UNIT_MICROSECONDS: microseconds
 * @DROVER_TIME_UNIT_MILLISECONDS: milliseconds
 * @DROVER_TIME_UNIT_SECONDS: seconds
 * @DROVER_TIME_UNIT_MINUTES: minutes
 * @DROVER_TIME_UNIT_HOURS: hours
 * @DROVER_TIME_UNIT_DAYS: days
 *
 * The unit of a profile's keep-alive time.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_TIME_UNIT_NANOSECONDS,
  DROVER_TIME_UNIT_MICROSECONDS,
  DROVER_TIME_UNIT_MILLISECONDS,
  DROVER_TIME_UNIT_SECONDS,
  DROVER_TIME_UNIT_MINUTES,
  DROVER_TIME_UNIT_HOURS,
  DROVER_TIME_UNIT_DAYS,
} DroverTimeUnit;

#define DROVER_TYPE_THREAD_POOL_PROFILE (drover_thread_pool_profile_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverThreadPoolProfile, drover_thread_pool_profile, DROVER, THREAD_POOL_PROFILE, GObject)

DROVER_AVAILABLE_IN_0_1
DroverThreadPoolProfile *drover_thread_pool_profile_new (const char *id);
DROVER_AVAILABLE_IN_0_1
DroverThreadPoolProfile *drover_thread_pool_profile_build (const char *id, const char *first_property,
                                                           ...) G_GNUC_NULL_TERMINATED;
DROVER_AVAILABLE_IN_0_1
DroverThreadPoolProfile *drover_thread_pool_profile_inherit (DroverThreadPoolProfile *self,
                                                             DroverThreadPoolProfile *parent);
DROVER_AVAILABLE_IN_0_1
gboolean drover_thread_pool_profile_is_set (DroverThreadPoolProfile *self, const char *property);
DROVER_AVAILABLE_IN_0_2
void drover_thread_pool_profile_set_plugin_option (DroverThreadPoolProfile *self, const char *plugin_name,
                                                   const char *key, const char *value);

DROVER_AVAILABLE_IN_0_1
const char *drover_thread_pool_profile_get_id (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_thread_pool_profile_get_factory (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
int drover_thread_pool_profile_get_pool_size (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
int drover_thread_pool_profile_get_max_pool_size (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
int drover_thread_pool_profile_get_max_queue_size (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
gint64 drover_thread_pool_profile_get_keep_alive_microseconds (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_thread_pool_profile_get_allow_core_thread_time_out (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
DroverRejectedPolicy drover_thread_pool_profile_get_rejected_policy (DroverThreadPoolProfile *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_thread_pool_profile_get_daemon (DroverThreadPoolProfile *self);

G_END_DECLS
