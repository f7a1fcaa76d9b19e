#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverOptionType:
 * @DROVER_OPTION_TYPE_TEXT: a `char *`; %NULL if unset
 * @DROVER_OPTION_TYPE_BOOLEAN: a #gboolean; -1 if unset
 * @DROVER_OPTION_TYPE_COUNT: a #gint64 from 0 to %G_MAXINT; -1 if unset
 * @DROVER_OPTION_TYPE_INTEGER: a #gint64; %G_MININT64 if unset
 * @DROVER_OPTION_TYPE_DURATION: a #gint64 of microseconds, written as `500`, `5s` or `1m30s`; %G_MININT64 if unset
 * @DROVER_OPTION_TYPE_CHOICE: an `int`, the index in the option's choices; -1 if unset
 * @DROVER_OPTION_TYPE_NODE: a #DroverNode pointer, which the option's owner parses; %NULL if unset
 * @DROVER_OPTION_TYPE_IGNORED: no field: the option only tunes the JVM, or requests what Drover always does. If it
 *   has a default value, any other value is an error.
 * @DROVER_OPTION_TYPE_MAP: a #DroverNode map of strings, merged from `NAME.KEY`, `NAME[KEY]` and maps; %NULL if unset
 *
 * How an option is parsed, and the type of the field that receives it.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_OPTION_TYPE_TEXT,
  DROVER_OPTION_TYPE_BOOLEAN,
  DROVER_OPTION_TYPE_COUNT,
  DROVER_OPTION_TYPE_INTEGER,
  DROVER_OPTION_TYPE_DURATION,
  DROVER_OPTION_TYPE_CHOICE,
  DROVER_OPTION_TYPE_NODE,
  DROVER_OPTION_TYPE_IGNORED,
  DROVER_OPTION_TYPE_MAP,
} DroverOptionType;

/**
 * DroverOption:
 * @names: the primary name followed by any aliases, separated by spaces
 * @type: how the value is parsed
 * @offset: the offset of the field in the owner's structure
 * @default_value: the default value, as a user would write it, or %NULL
 * @summary: a one-line description for `drover inspect` and the reference
 * @choices: the allowed values of a %DROVER_OPTION_TYPE_CHOICE, separated by spaces
 * @required: whether the option must be set
 *
 * An entry of the table from which options are parsed, validated and documented. A zeroed entry ends the table.
 *
 * Since: 0.1
 */
typedef struct
{
  const char *names;
  DroverOptionType type;
  gsize offset;
  const char *default_value;
  const char *summary;
  const char *choices;
  gboolean required;

  /*< private >*/
  gpointer padding[2];
} DroverOption;

DROVER_AVAILABLE_IN_0_1
gboolean drover_parse_property (const char *text, GParamSpec *property, GValue *value, GError **error);
DROVER_AVAILABLE_IN_0_1
GRegex *drover_parse_regex (const char *text, GRegexCompileFlags flags, GError **error);

#ifndef __GI_SCANNER__
/* A GParamFlags bit for a plugin's integer property in milliseconds: its option also accepts 5s or 1m30s. */
#define DROVER_PARAM_MILLISECONDS (1 << G_PARAM_USER_SHIFT)

/* DROVER_OPTION ("period", DURATION, MyEndpoint, period, "1s", "The time between messages") */
#define DROVER_OPTION(names, TYPE, Owner, field, ...)                                                                  \
  { names, DROVER_OPTION_TYPE_##TYPE, offsetof (Owner, field), __VA_ARGS__ }
#define DROVER_OPTIONS_IGNORED(names) { names, DROVER_OPTION_TYPE_IGNORED }
/* Options for features that Drover lacks. Only @value is accepted, because route editors often write it explicitly. */
#define DROVER_OPTIONS_ONLY(names, value) { names, DROVER_OPTION_TYPE_IGNORED, 0, value }
#endif

G_END_DECLS
