#pragma once

#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

/**
 * DroverStoredKind:
 * @DROVER_STORED_KIND_QUEUED: it was waiting in a queue
 * @DROVER_STORED_KIND_GROUP: it is an open group of an `aggregate` step
 * @DROVER_STORED_KIND_INTERRUPTED: a forced shutdown or a reload interrupted it in a step
 * @DROVER_STORED_KIND_FAILED: it failed, and no error handler handled it
 *
 * Why a message was stored.
 *
 * Since: 0.2
 */
typedef enum
{
  DROVER_STORED_KIND_QUEUED,
  DROVER_STORED_KIND_GROUP,
  DROVER_STORED_KIND_INTERRUPTED,
  DROVER_STORED_KIND_FAILED,
} DroverStoredKind;

/**
 * DroverStoredState:
 * @DROVER_STORED_STATE_RESTORABLE: drover_store_claim() returns it
 * @DROVER_STORED_STATE_KEPT: it stays in the store until an operator replays or removes it
 * @DROVER_STORED_STATE_CLAIMED: an open store has claimed it. It is restorable again when that store is closed, or its
 *   process dies.
 *
 * Whether a stored message may be restored.
 *
 * Since: 0.2
 */
typedef enum
{
  DROVER_STORED_STATE_RESTORABLE,
  DROVER_STORED_STATE_KEPT,
  DROVER_STORED_STATE_CLAIMED,
} DroverStoredState;

/**
 * DroverStoredField:
 * @DROVER_STORED_FIELD_ROUTE_ID: the id of its route
 * @DROVER_STORED_FIELD_STEP_ID: the id of the step that held it
 * @DROVER_STORED_FIELD_ENDPOINT_URI: the URI of its queue or source, without secrets
 * @DROVER_STORED_FIELD_GROUP_KEY: the correlation key of its group
 * @DROVER_STORED_FIELD_CAUSE: why it was stored, or why it is kept
 * @DROVER_STORED_FIELD_EXCHANGE_ID: the id that its exchange had
 * @DROVER_STORED_FIELD_APPLICATION: the application that it belongs to, which the store sets; see #DroverStoreScope
 *
 * The text fields of a stored message. A store can list them without reading the message's content.
 *
 * Since: 0.2
 */
typedef enum
{
  DROVER_STORED_FIELD_ROUTE_ID,
  DROVER_STORED_FIELD_STEP_ID,
  DROVER_STORED_FIELD_ENDPOINT_URI,
  DROVER_STORED_FIELD_GROUP_KEY,
  DROVER_STORED_FIELD_CAUSE,
  DROVER_STORED_FIELD_EXCHANGE_ID,
  DROVER_STORED_FIELD_APPLICATION,
} DroverStoredField;

typedef struct _DroverStoredMessage DroverStoredMessage;

#define DROVER_TYPE_STORED_MESSAGE (drover_stored_message_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_stored_message_get_type (void);

DROVER_AVAILABLE_IN_0_2
DroverStoredMessage *drover_stored_message_new (DroverStoredKind kind, DroverExchange *exchange);
DROVER_AVAILABLE_IN_0_2
DroverStoredMessage *drover_stored_message_new_encoded (DroverStoredKind kind, GBytes *content);
DROVER_AVAILABLE_IN_0_2
DroverStoredMessage *drover_stored_message_ref (DroverStoredMessage *self);
DROVER_AVAILABLE_IN_0_2
void drover_stored_message_unref (DroverStoredMessage *self);

DROVER_AVAILABLE_IN_0_2
DroverStoredKind drover_stored_message_get_kind (DroverStoredMessage *self);
DROVER_AVAILABLE_IN_0_2
gint64 drover_stored_message_get_id (DroverStoredMessage *self);
DROVER_AVAILABLE_IN_0_2
void drover_stored_message_set_id (DroverStoredMessage *self, gint64 id);
DROVER_AVAILABLE_IN_0_2
DroverStoredState drover_stored_message_get_state (DroverStoredMessage *self);
DROVER_AVAILABLE_IN_0_2
void drover_stored_message_set_state (DroverStoredMessage *self, DroverStoredState state);
DROVER_AVAILABLE_IN_0_2
gint64 drover_stored_message_get_time (DroverStoredMessage *self);
DROVER_AVAILABLE_IN_0_2
void drover_stored_message_set_time (DroverStoredMessage *self, gint64 time);
DROVER_AVAILABLE_IN_0_2
const char *drover_stored_message_get_field (DroverStoredMessage *self, DroverStoredField field);
DROVER_AVAILABLE_IN_0_2
void drover_stored_message_set_field (DroverStoredMessage *self, DroverStoredField field, const char *text);
DROVER_AVAILABLE_IN_0_2
DroverValue *drover_stored_message_get_attribute (DroverStoredMessage *self, const char *name);
DROVER_AVAILABLE_IN_0_2
void drover_stored_message_set_attribute (DroverStoredMessage *self, const char *name, DroverValue *value);

DROVER_AVAILABLE_IN_0_2
DroverExchange *drover_stored_message_to_exchange (DroverStoredMessage *self, GError **error);
DROVER_AVAILABLE_IN_0_2
GBytes *drover_stored_message_encode (DroverStoredMessage *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_stored_message_get_omissions (DroverStoredMessage *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverStoredMessage, drover_stored_message_unref)

G_END_DECLS
