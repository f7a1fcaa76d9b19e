#pragma once

#include <drover/lifecycle/drover-shutdown.h>
#include <drover/message/drover-value.h>

G_BEGIN_DECLS

/**
 * DroverHeaderKind:
 * @DROVER_HEADER_KIND_ORDINARY: components may forward it
 * @DROVER_HEADER_KIND_PARAMETER: a client sent it in a URL or form, so it is never sent as an HTTP header
 * @DROVER_HEADER_KIND_CREDENTIAL: a client's secret, which no component forwards
 * @DROVER_HEADER_KIND_SENT_SECRET: a secret that the route has sent to an HTTP server; never part of a reply
 *
 * Where components may send a header. Steps can read every kind, and a header that a step sets is ordinary.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_HEADER_KIND_ORDINARY,
  DROVER_HEADER_KIND_PARAMETER,
  DROVER_HEADER_KIND_CREDENTIAL,
  DROVER_HEADER_KIND_SENT_SECRET,
} DroverHeaderKind;

typedef struct _DroverExchange DroverExchange;

#define DROVER_TYPE_EXCHANGE (drover_exchange_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_exchange_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverExchange *drover_exchange_new (void);
DROVER_AVAILABLE_IN_0_1
DroverExchange *drover_exchange_copy (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
DroverExchange *drover_exchange_ref (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_unref (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
char *drover_exchange_dup_id (DroverExchange *self);

DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_get_body (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_dup_body (DroverExchange *self);
DROVER_AVAILABLE_IN_0_2
void drover_exchange_take_body (DroverExchange *self, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_set_body (DroverExchange *self, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_get_header (DroverExchange *self, const char *name);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_dup_header (DroverExchange *self, const char *name);
DROVER_AVAILABLE_IN_0_2
void drover_exchange_take_header (DroverExchange *self, const char *name, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_set_header (DroverExchange *self, const char *name, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_set_header_of_kind (DroverExchange *self, const char *name, DroverValue *value,
                                         DroverHeaderKind kind);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_get_header_at (DroverExchange *self, guint index, const char **name,
                                            DroverHeaderKind *kind);
DROVER_AVAILABLE_IN_0_1
char **drover_exchange_list_headers (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_get_property (DroverExchange *self, const char *name);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_dup_property (DroverExchange *self, const char *name);
DROVER_AVAILABLE_IN_0_2
void drover_exchange_take_property (DroverExchange *self, const char *name, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_set_property (DroverExchange *self, const char *name, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
char **drover_exchange_list_properties (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_exchange_dup_variable (DroverExchange *self, const char *name);
DROVER_AVAILABLE_IN_0_2
void drover_exchange_take_variable (DroverExchange *self, const char *name, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_set_variable (DroverExchange *self, const char *name, DroverValue *value);
DROVER_AVAILABLE_IN_0_1
char **drover_exchange_list_variables (DroverExchange *self);

DROVER_AVAILABLE_IN_0_1
gboolean drover_exchange_expects_reply (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_set_expects_reply (DroverExchange *self, gboolean expects_reply);
DROVER_AVAILABLE_IN_0_1
const GError *drover_exchange_get_error (DroverExchange *self);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_take_error (DroverExchange *self, GError *error);
DROVER_AVAILABLE_IN_0_1
void drover_exchange_fail (DroverExchange *self, const char *message);

DROVER_AVAILABLE_IN_0_1
const char *drover_exchange_get_route_id (DroverExchange *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_exchange_blocks_route_shutdown (DroverExchange *self, const char *route_id);
DROVER_AVAILABLE_IN_0_1
GCancellable *drover_exchange_get_cancellable (DroverExchange *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverExchange, drover_exchange_unref)

G_END_DECLS
