/* KafkaConsumer: the subscription of one `from`, its `consumersCount` group members, and their combined health. */

#include "consumer.h"

#include "../../common/invalid-error.h"
#include "default-group.h"
#include "member.h"
#include "record.h"

#include <regex.h>

constexpr int MAX_MEMBERS = 256;

struct _KafkaConsumer
{
  DroverKafkaEndpoint *endpoint;
  KafkaSettings *settings;
  KafkaDefaultGroup *default_group; /* NULL if the options name a group */
  KafkaPartitionList *topics;
  KafkaMember *members;
  guint member_count;
  _Atomic guint next_member; /* relaxed: round-robin counter that selects the member to fetch from first */

  GMutex lock;
  char **health_errors;          /* lock: each member's health error, or NULL */
  GHashTable *seeked_partitions; /* lock: the partitions to which seekTo has been applied since the route started */
};

/* Appends the POSIX equivalent of the Java escape sequence \@letter. Returns FALSE if there is none. */
static gboolean
append_escape (GString *posix_pattern, char letter, gboolean is_in_set)
{
  const char *set = letter == 'd' ? "0-9" : letter == 'w' ? "A-Za-z0-9_" : NULL;

  if (set != NULL)
    g_string_append_printf (posix_pattern, is_in_set ? "%s" : "[%s]", set);
  else if (g_ascii_ispunct (letter))
    g_string_append_printf (posix_pattern, is_in_set ? "[.%c.]" : "[[.%c.]]", letter);
  return set != NULL || g_ascii_ispunct (letter);
}

/* librdkafka treats a topic that starts with ^ as a pattern for regcomp (). The result is anchored at both ends,
 * because the Java client matches the whole topic name. */
static gboolean
add_pattern (KafkaConsumer *self, const char *java_pattern, GError **error)
{
  g_autoptr (GRegex) java_regex = drover_parse_regex (java_pattern, G_REGEX_DEFAULT, error);
  g_autoptr (GString) posix_pattern = g_string_new ("^(");
  gboolean is_in_set = FALSE;
  regex_t posix_regex;

  if (java_regex == NULL)
    return FALSE;

  for (const char *position = java_pattern; *position != '\0'; position++)
    if (*position == '\\' && !append_escape (posix_pattern, position[1], is_in_set))
      return set_invalid_error (error, "topic pattern \"%s\": \\%c is not supported; only \\d and \\w are",
                                java_pattern, position[1]);
    else if (*position == '\\')
      position++;
    else
      {
        g_string_append_c (posix_pattern, *position);
        is_in_set = *position == '[' || (is_in_set && *position != ']');
        position += !is_in_set && g_str_has_prefix (position, "(?:") ? strlen ("?:") : 0;
      }

  if (regcomp (&posix_regex, g_string_append (posix_pattern, ")$")->str, REG_EXTENDED | REG_NOSUB) != 0)
    return set_invalid_error (
        error, "topic pattern \"%s\": flags, named groups and lookaround, as in (?…), are not supported", java_pattern);

  regfree (&posix_regex);
  rd_kafka_topic_partition_list_add (self->topics, posix_pattern->str, RD_KAFKA_PARTITION_UA);
  return TRUE;
}

static gboolean
add_topics (KafkaConsumer *self, GError **error)
{
  const char *topic = self->endpoint->topic;

  if (self->endpoint->topic_is_pattern)
    return add_pattern (self, topic, error);

  g_auto (GStrv) names = g_strsplit (topic, ",", -1);

  for (char **name = names; *name != NULL; name++)
    {
      if (!kafka_validate_topic (g_strstrip (*name), error))
        return FALSE;
      if (rd_kafka_topic_partition_list_find (self->topics, *name, RD_KAFKA_PARTITION_UA) == NULL)
        rd_kafka_topic_partition_list_add (self->topics, *name, RD_KAFKA_PARTITION_UA);
    }

  return TRUE;
}

KafkaConsumer *
kafka_consumer_new (DroverKafkaEndpoint *endpoint, GError **error)
{
  if (endpoint->consumers_count < 1 || endpoint->consumers_count > MAX_MEMBERS)
    {
      set_invalid_error (error, "consumersCount must be from 1 to %d, not %" G_GINT64_FORMAT, MAX_MEMBERS,
                         endpoint->consumers_count);
      return NULL;
    }

  KafkaConsumer *self = g_new0 (KafkaConsumer, 1);

  g_mutex_init (&self->lock);
  self->endpoint = endpoint;
  self->topics = rd_kafka_topic_partition_list_new (1);
  self->seeked_partitions = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->member_count = (guint) endpoint->consumers_count;
  self->health_errors = g_new0 (char *, self->member_count);
  self->members = g_new (KafkaMember, self->member_count);
  for (guint i = 0; i < self->member_count; i++)
    kafka_member_init (&self->members[i], endpoint, i);

  if (!add_topics (self, error) || (self->settings = kafka_settings_new (endpoint, RD_KAFKA_CONSUMER, error)) == NULL)
    {
      kafka_consumer_free (self);
      return NULL;
    }

  if (kafka_settings_get (self->settings, "group.id") == NULL)
    self->default_group = kafka_default_group_new (endpoint);
  return self;
}

void
kafka_consumer_free (KafkaConsumer *self)
{
  for (guint i = 0; i < self->member_count; i++)
    {
      kafka_member_clear (&self->members[i]);
      g_free (self->health_errors[i]);
    }

  g_clear_pointer (&self->default_group, kafka_default_group_free);
  g_clear_pointer (&self->settings, kafka_settings_free);
  rd_kafka_topic_partition_list_destroy (self->topics);
  g_hash_table_unref (self->seeked_partitions);
  g_free (self->members);
  g_free (self->health_errors);
  g_mutex_clear (&self->lock);
  g_free (self);
}

gboolean
kafka_consumer_start (KafkaConsumer *self, GError **error)
{
  g_mutex_lock (&self->lock);
  g_hash_table_remove_all (self->seeked_partitions);
  g_mutex_unlock (&self->lock);

  if (self->default_group != NULL)
    kafka_settings_put (self->settings, "group.id", kafka_default_group_acquire (self->default_group));

  for (guint i = 0; i < self->member_count; i++)
    {
      kafka_consumer_take_health_error (self, i, g_strdup (KAFKA_NOT_JOINED_MESSAGE));
      if (!kafka_member_start (&self->members[i], self->settings, error))
        {
          kafka_consumer_stop (self);
          return FALSE;
        }
    }

  return TRUE;
}

void
kafka_consumer_stop (KafkaConsumer *self)
{
  for (guint i = 0; i < self->member_count; i++)
    {
      kafka_member_stop (&self->members[i]);
      kafka_consumer_take_health_error (self, i, NULL);
    }

  if (self->default_group != NULL)
    kafka_default_group_release (self->default_group);
}

DroverExchange *
kafka_consumer_fetch (KafkaConsumer *self, gpointer *ack_handle)
{
  guint first = self->member_count > 1 ? add_relaxed (&self->next_member, 1) % self->member_count : 0;
  DroverExchange *exchange = NULL;

  for (guint i = first; i < first + self->member_count && exchange == NULL; i++)
    exchange = kafka_member_fetch (&self->members[i < self->member_count ? i : i - self->member_count], ack_handle);
  return exchange;
}

/* @ack_handle may already have been freed, so it is only compared, and never dereferenced. */
void
kafka_consumer_mark_routed (KafkaConsumer *self, gpointer ack_handle, const GError *error)
{
  for (guint i = 0; i < self->member_count; i++)
    if (load_relaxed (&self->members[i].current) == ack_handle)
      {
        kafka_member_mark_routed (&self->members[i], ack_handle, error);
        return;
      }
}

const KafkaPartitionList *
kafka_consumer_get_topics (KafkaConsumer *self)
{
  return self->topics;
}

/* Returns a logical offset of librdkafka. seekTo applies once for each partition: one that a later rebalance assigns
 * again gets RD_KAFKA_OFFSET_INVALID, and resumes from its committed offset. */
gint64
kafka_consumer_choose_start_offset (KafkaConsumer *self, const char *topic, int partition)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->endpoint->seek_to < 0
      || !g_hash_table_add (self->seeked_partitions, g_strdup_printf ("%s %d", topic, partition)))
    return RD_KAFKA_OFFSET_INVALID;

  return self->endpoint->seek_to == KAFKA_SEEK_BEGINNING ? RD_KAFKA_OFFSET_BEGINNING : RD_KAFKA_OFFSET_END;
}

/* Takes ownership of @health_error. The endpoint reports the health error of the first member that has one. */
void
kafka_consumer_take_health_error (KafkaConsumer *self, guint index, char *health_error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autofree char *previous_error = self->health_errors[index];
  const char *first = NULL;

  self->health_errors[index] = health_error;
  if (g_strcmp0 (previous_error, health_error) == 0)
    return;

  for (guint i = 0; i < self->member_count && first == NULL; i++)
    first = self->health_errors[i];
  kafka_set_endpoint_health_error (DROVER_ENDPOINT (self->endpoint), first);
}
