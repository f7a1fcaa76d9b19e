#pragma once

#include "language/expression-private.h"

/* An evaluated argument. If `value` is NULL, `text` is empty. */
typedef struct
{
  DroverValue *value;
  const char *text;
  gsize length;
} DroverArgument;

/* One invocation of a DroverCallee. The receiver is the value that it operates on: the x of x.name(…). */
typedef struct
{
  DroverArgument *arguments; /* the receiver, if there is one, is at index 0 */
  guint count;               /* of `arguments`, including the receiver */
  int variant;               /* copied from the DroverCallee */
  GRegex *regex;             /* set if the callee has DROVER_CALL_REGEX */
  GError **error;            /* never NULL */
} DroverCall;

#define TEXT(index) (call->arguments[index].text)
#define LENGTH(index) (call->arguments[index].length)

typedef enum
{
  DROVER_CALL_FUNCTION = 1 << 0,          /* callable as ${name(…)}; an omitted receiver defaults to the body */
  DROVER_CALL_METHOD = 1 << 1,            /* callable as ${receiver.name(…)} */
  DROVER_CALL_RECEIVER_LAST = 1 << 2,     /* in the function form, the receiver is the last argument, not the first */
  DROVER_CALL_NO_RECEIVER = 1 << 3,       /* all arguments are ordinary ones */
  DROVER_CALL_NULLABLE_RECEIVER = 1 << 4, /* invoked on a null receiver too; by default that gives null */
  DROVER_CALL_BYTES = 1 << 5,             /* takes raw bytes; by default invalid UTF-8 in arguments is replaced */
  DROVER_CALL_REGEX = 1 << 6,             /* the argument after the receiver is a regex, compiled at load time */
  DROVER_CALL_ANCHORED_REGEX = 1 << 7,    /* that regex must match the entire receiver */
} DroverCallFlags;

/* A built-in function or method that does not access the exchange. An entry with a NULL `name` ends a table. */
typedef struct
{
  const char *name;
  DroverValue *(*invoke) (DroverCall *call); /* returns NULL for a null result, or with call->error set */
  DroverCallFlags flags;
  guint min_arguments; /* excluding the receiver */
  guint max_arguments; /* excluding the receiver */
  int variant;         /* selects the behaviour where several entries share an `invoke` function */
} DroverCallee;

extern const DroverCallee drover_text_callees[];
extern const DroverCallee drover_replace_callees[];
extern const DroverCallee drover_list_callees[];

gboolean drover_call_get_integer (DroverCall *call, guint index, gint64 *number);
DroverValue *drover_call_create_list (GPtrArray *items);
