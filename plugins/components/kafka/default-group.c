/* KafkaDefaultGroup: generates a group ID and keeps it in the store, so that the next start resumes from its offsets.
 *
 * As in Camel, each running consumer without a groupId receives every record. Instances of the same route files share a
 * store, so it has a numbered sequence of IDs for each consumer, and an instance takes the first that is not locked.
 * The lock is an abstract Unix socket with the ID as its name, which the kernel releases when the process ends. */

#include "default-group.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct _KafkaDefaultGroup
{
  DroverKafkaEndpoint *endpoint;
  char *id;
  int lock_socket; /* -1 if it holds no lock */
};

KafkaDefaultGroup *
kafka_default_group_new (DroverKafkaEndpoint *endpoint)
{
  return g_memdup2 (&(KafkaDefaultGroup){ endpoint, g_uuid_string_random (), -1 }, sizeof (KafkaDefaultGroup));
}

void
kafka_default_group_free (KafkaDefaultGroup *self)
{
  kafka_default_group_release (self);
  g_free (self->id);
  g_free (self);
}

/* Returns FALSE if another consumer has locked @id. After any other failure the group is used without a lock: sharing
 * a group loses no record, whereas a new group would. */
static gboolean
try_lock (KafkaDefaultGroup *self, const char *id)
{
  struct sockaddr_un address = { AF_UNIX };

  g_snprintf (address.sun_path + 1, sizeof address.sun_path - 1, "drover/kafka-group/%s", id);
  self->lock_socket = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (self->lock_socket < 0 || bind (self->lock_socket, (struct sockaddr *) &address, sizeof address) == 0
      || errno != EADDRINUSE)
    return TRUE;

  kafka_default_group_release (self);
  return FALSE;
}

static char *
acquire_stored_id (KafkaDefaultGroup *self, DroverStore *store, GError **error)
{
  const char *route_id = drover_endpoint_get_route_id (DROVER_ENDPOINT (self->endpoint));

  for (guint index = 0;; index++)
    {
      g_autofree char *key = g_strdup_printf ("kafka-group/%u/%s/%s", index, self->endpoint->topic, route_id);
      g_autofree char *generated_id = g_uuid_string_random ();
      g_autofree char *id = drover_store_ensure_value (store, key, generated_id, error);

      if (id == NULL || try_lock (self, id))
        return g_steal_pointer (&id);
    }
}

/* Returns the group ID, which is valid until the next call. It blocks while it accesses the store. */
const char *
kafka_default_group_acquire (KafkaDefaultGroup *self)
{
  g_autoptr (DroverStore) store = drover_endpoint_dup_store (DROVER_ENDPOINT (self->endpoint));
  g_autoptr (GError) error = NULL;
  char *stored_id = store != NULL ? acquire_stored_id (self, store, &error) : NULL;

  if (stored_id != NULL)
    {
      g_free (self->id);
      return self->id = stored_id;
    }

  drover_log (DROVER_LOG_LEVEL_WARN, KAFKA_LOGGER,
              "The consumer of %s has no groupId, and its generated one cannot be stored (%s). The next process will "
              "start at autoOffsetReset instead of resuming",
              self->endpoint->topic, error != NULL ? error->message : "there is no store");
  return self->id;
}

/* Lets another consumer take the group. */
void
kafka_default_group_release (KafkaDefaultGroup *self)
{
  if (self->lock_socket >= 0)
    close (self->lock_socket);
  self->lock_socket = -1;
}
