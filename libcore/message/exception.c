/* Routes catch errors by the names of Java's exception classes. An error that a route throws has the class name as its
 * domain; any other error is mapped to the class that Camel would have thrown. */

#include "exception-private.h"

#include "exchange-private.h"

#include <drover/base/drover-error.h>
#include <string.h>

#define EXCEPTION "java.lang.Exception"
#define RUNTIME "java.lang.RuntimeException"
#define IO "java.io.IOException"
#define CAMEL "org.apache.camel."
#define KAFKA "org.apache.kafka.common."

static const struct
{
  const char *type;
  const char *superclass;
} class_hierarchy[] = {
  { "java.lang.Throwable", NULL },
  { "java.lang.Error", "java.lang.Throwable" },
  { EXCEPTION, "java.lang.Throwable" },
  { RUNTIME, EXCEPTION },
  { "java.lang.ArithmeticException", RUNTIME },
  { "java.lang.ClassCastException", RUNTIME },
  { "java.lang.IllegalArgumentException", RUNTIME },
  { "java.lang.IllegalStateException", RUNTIME },
  { "java.lang.IndexOutOfBoundsException", RUNTIME },
  { "java.lang.NullPointerException", RUNTIME },
  { "java.lang.NumberFormatException", "java.lang.IllegalArgumentException" },
  { "java.lang.SecurityException", RUNTIME },
  { "java.lang.UnsupportedOperationException", RUNTIME },
  { "java.util.NoSuchElementException", RUNTIME },
  { "java.util.concurrent.CancellationException", "java.lang.IllegalStateException" },
  { "java.util.concurrent.RejectedExecutionException", RUNTIME },
  { "java.io.EOFException", IO },
  { "java.io.FileNotFoundException", IO },
  { "java.io.InterruptedIOException", IO },
  { "java.io.UncheckedIOException", RUNTIME },
  { "java.net.ConnectException", "java.net.SocketException" },
  { "java.net.SocketException", IO },
  { "java.net.SocketTimeoutException", "java.io.InterruptedIOException" },
  { "java.net.UnknownHostException", IO },
  { KAFKA "KafkaException", RUNTIME },
  { KAFKA "errors.RecordTooLargeException", KAFKA "KafkaException" },
  { KAFKA "errors.TimeoutException", KAFKA "KafkaException" },
  { KAFKA "errors.TopicAuthorizationException", KAFKA "KafkaException" },
  { "javax.net.ssl.SSLException", IO },
  { "javax.net.ssl.SSLHandshakeException", "javax.net.ssl.SSLException" },
  { "org.apache.hc.client5.http.ConnectTimeoutException", "java.net.SocketTimeoutException" },
  { "org.apache.hc.client5.http.HttpHostConnectException", "java.net.ConnectException" },
  { "org.apache.hc.core5.http.ConnectionRequestTimeoutException", "java.io.InterruptedIOException" },
  { "org.apache.hc.core5.http.NoHttpResponseException", IO },
  { CAMEL "http.base.HttpOperationFailedException", CAMEL "http.common.HttpOperationFailedException" },
  { CAMEL "http.common.HttpOperationFailedException", CAMEL "CamelException" }, /* its older name */
  { CAMEL "RuntimeCamelException", RUNTIME },
  { CAMEL "RuntimeExchangeException", CAMEL "RuntimeCamelException" },
  { CAMEL "CamelExecutionException", CAMEL "RuntimeExchangeException" },
  { CAMEL "NoSuchEndpointException", CAMEL "RuntimeCamelException" },
  { CAMEL "ResolveEndpointFailedException", CAMEL "RuntimeCamelException" },
  { CAMEL "TypeConversionException", CAMEL "RuntimeCamelException" },
  { CAMEL "CamelExchangeException", CAMEL "CamelException" },
  { CAMEL "ExchangeTimedOutException", CAMEL "CamelExchangeException" },
  { CAMEL "InvalidPayloadException", CAMEL "CamelExchangeException" },
  { CAMEL "ValidationException", CAMEL "CamelExchangeException" },
  { CAMEL "component.direct.DirectConsumerNotAvailableException", CAMEL "CamelExchangeException" },
  { CAMEL "component.file.GenericFileOperationFailedException", CAMEL "RuntimeCamelException" },
  { CAMEL "processor.ThrottlerRejectedExecutionException", "java.util.concurrent.RejectedExecutionException" },
  { CAMEL "processor.aggregate.ClosedCorrelationKeyException", CAMEL "CamelExchangeException" },
  { CAMEL "support.processor.PredicateValidationException", CAMEL "ValidationException" },
};

static const char *
get_superclass (const char *type)
{
  for (gsize i = 0; i < G_N_ELEMENTS (class_hierarchy); i++)
    if (g_str_equal (type, class_hierarchy[i].type))
      return class_hierarchy[i].superclass;

  return EXCEPTION;
}

/* @type is interned and never freed, so it must not come from a message. */
GError *
drover_exception_new (const char *type, const char *message)
{
  return g_error_new_literal (g_quark_from_string (type), 0, message);
}

static const char *
get_type_name_for_code (DroverError code)
{
  switch (code)
    {
    case DROVER_ERROR_INVALID:
      return "java.lang.IllegalArgumentException";
    case DROVER_ERROR_NOT_FOUND:
      return CAMEL "CamelExchangeException";
    case DROVER_ERROR_REJECTED:
    case DROVER_ERROR_SHUT_DOWN:
    case DROVER_ERROR_ABANDONED:
      return "java.util.concurrent.RejectedExecutionException";
    default:
      return CAMEL "RuntimeCamelException";
    }
}

const char *
drover_exception_get_type_name (const GError *error)
{
  const char *domain = g_quark_to_string (error->domain);

  if (error->domain == DROVER_ERROR)
    return get_type_name_for_code (error->code);
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    return CAMEL "ExchangeTimedOutException";
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED))
    return "java.net.ConnectException";
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND)
      || g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
    return "java.io.FileNotFoundException";
  if (error->domain == G_RESOLVER_ERROR)
    return "java.net.UnknownHostException";
  if (error->domain == G_IO_ERROR || error->domain == G_FILE_ERROR || error->domain == G_CONVERT_ERROR)
    return IO;

  /* GLib's domain names contain hyphens, and Java's class names do not. */
  return strchr (domain, '-') == NULL ? domain : RUNTIME;
}

/* Returns the number of inheritance levels from the class of @error up to @type, or -1 if it is not a @type. */
int
drover_exception_get_distance (const GError *error, const char *type)
{
  int distance = 0;

  for (const char *ancestor = drover_exception_get_type_name (error); ancestor != NULL;
       ancestor = get_superclass (ancestor), distance++)
    if (g_str_equal (ancestor, type))
      return distance;

  return -1;
}

DroverValue *
drover_value_new_error (const GError *error)
{
  g_autofree char *text =
      g_strconcat (drover_exception_get_type_name (error), *error->message != '\0' ? ": " : "", error->message, NULL);
  DroverValue *self = drover_value_new_text (text, -1);

  self->type = DROVER_VALUE_TYPE_ERROR;
  self->error = g_error_copy (error);
  return self;
}

/* Returns the error of @self or, if it has none, the last one that was caught. May return NULL. */
const GError *
drover_exchange_get_exception (DroverExchange *self)
{
  DroverValue *caught = drover_exchange_get_property (self, "CamelExceptionCaught");

  return self->outcome.error == NULL && caught != NULL && caught->type == DROVER_VALUE_TYPE_ERROR ? caught->error
                                                                                                  : self->outcome.error;
}
