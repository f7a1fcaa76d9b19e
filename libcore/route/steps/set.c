/* The steps that set and remove the body, headers, properties and variables. */

#include "route/compiler/step-support-private.h"
#include "step-registry-private.h"

#include <string.h>

static DroverProgress
set_body (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  DroverValue *body;

  if (drover_step_evaluate (step, exchange, &body))
    drover_exchange_set_body (exchange, body);
  return DROVER_PROGRESS_DONE;
}

#define BODY_STEP(step_name)                                                                                           \
  {                                                                                                                    \
    .name = (step_name),                                                                                               \
    .summary = "Replaces the body",                                                                                    \
    .size = sizeof (DroverStep),                                                                                       \
    .flags = DROVER_STEP_EXPRESSION | DROVER_STEP_INSTANT,                                                             \
    .run = set_body,                                                                                                   \
  }

const DroverStepClass drover_set_body_step = BODY_STEP ("setBody");
const DroverStepClass drover_transform_step = BODY_STEP ("transform");

typedef struct
{
  DroverStep step;
  char *name_text;
  DroverExpression *name;
  DroverValue *fixed_name;
} SetNamed;

static const DroverOption name_options[] = {
  DROVER_OPTION ("name headerName propertyName", TEXT, SetNamed, name_text, NULL, "The name, which may contain ${…}",
                 .required = TRUE),
  { NULL },
};

static gboolean
compile_name (DroverStep *step, GError **errors)
{
  SetNamed *self = (SetNamed *) step;
  GError *error = NULL;

  self->name = drover_expression_new_simple (self->name_text, &error);
  if (self->name != NULL && self->name->evaluate == drover_evaluate_constant)
    self->fixed_name = drover_value_intern (self->name->value->text);
  return self->name != NULL || drover_node_add_error (step->location, errors, error);
}

static DroverValue *
dup_name (SetNamed *self, DroverExchange *exchange)
{
  if (self->fixed_name != NULL)
    return self->fixed_name;

  g_autofree char *name = drover_exchange_evaluate_text (exchange, self->name);

  if (name != NULL && *name == '\0')
    {
      g_autofree char *message =
          g_strdup_printf ("%s: name \"%s\" evaluated to an empty string", self->step.klass->name, self->name_text);

      drover_exchange_fail (exchange, message);
    }
  return exchange->outcome.error == NULL ? drover_value_new_text (name, -1) : NULL;
}

/* Calls @setter with the step's name and value. A remove step has no expression, and passes NULL as the value. */
static inline DroverProgress
set_named_value (DroverStep *step, DroverExchange *exchange,
                 void (*setter) (DroverExchange *, DroverValue *, DroverValue *))
{
  g_autoptr (DroverValue) name = dup_name ((SetNamed *) step, exchange);
  DroverValue *value = NULL;

  if (name != NULL && (step->expression == NULL || drover_step_evaluate (step, exchange, &value)))
    setter (exchange, name, value);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
set_header (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return set_named_value (step, exchange, drover_exchange_put_header);
}

static DroverProgress
set_property (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return set_named_value (step, exchange, drover_exchange_put_property);
}

static void
put_variable (DroverExchange *exchange, DroverValue *name, DroverValue *value)
{
  drover_exchange_set_variable (exchange, name->text, value);
}

static DroverProgress
set_variable (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return set_named_value (step, exchange, put_variable);
}

static void
clear_name (DroverStep *step)
{
  g_clear_pointer (&((SetNamed *) step)->name, drover_expression_unref);
}

#define NAMED_STEP(name, summary, flags, function)                                                                     \
  { name,                                                                                                              \
    summary,                                                                                                           \
    name_options,                                                                                                      \
    sizeof (SetNamed),                                                                                                 \
    (flags) | DROVER_STEP_INSTANT,                                                                                     \
    .compile = compile_name,                                                                                           \
    .run = (function),                                                                                                 \
    .clear = clear_name }

const DroverStepClass drover_set_header_step =
    NAMED_STEP ("setHeader", "Sets a header", DROVER_STEP_EXPRESSION, set_header);
const DroverStepClass drover_set_property_step =
    NAMED_STEP ("setProperty", "Sets a property", DROVER_STEP_EXPRESSION, set_property);
const DroverStepClass drover_set_variable_step =
    NAMED_STEP ("setVariable", "Sets a variable", DROVER_STEP_EXPRESSION, set_variable);
const DroverStepClass drover_remove_header_step = NAMED_STEP ("removeHeader", "Removes a header", 0, set_header);
const DroverStepClass drover_remove_property_step =
    NAMED_STEP ("removeProperty", "Removes a property", 0, set_property);
const DroverStepClass drover_remove_variable_step =
    NAMED_STEP ("removeVariable", "Removes a variable", 0, set_variable);

typedef struct
{
  DroverStep step;
  DroverNode *list;
} SetMultiple;

static const DroverOption headers_options[] = {
  DROVER_OPTION ("headers", NODE, SetMultiple, list, NULL, "A list of names, each with its expression",
                 .required = TRUE),
  { NULL },
};

static const DroverOption variables_options[] = {
  DROVER_OPTION ("variables", NODE, SetMultiple, list, NULL, "A list of names, each with its expression",
                 .required = TRUE),
  { NULL },
};

/* Inserts a setHeader or setVariable step after @step for each item of its list. */
static gboolean
compile_multiple (DroverStep *step, GError **errors)
{
  DroverNode *list = ((SetMultiple *) step)->list;
  const DroverStepClass *klass =
      step->klass->options == headers_options ? &drover_set_header_step : &drover_set_variable_step;
  DroverStep *last = step;
  gboolean valid = TRUE;

  if (list->kind != DROVER_NODE_KIND_LIST)
    return drover_node_fail (list, errors, "%s: %s must be a list, with \"- \" before each name", step->klass->name,
                             step->klass->options[0].names);

  for (guint i = 0; i < list->values->len; i++)
    {
      DroverStep *item_step = drover_step_new (step->route, klass, list->values->pdata[i], list->values->pdata[i]);

      item_step->next = last->next;
      last = last->next = item_step;
      valid &= drover_step_compile (item_step, errors);
    }

  return valid;
}

const DroverStepClass drover_set_headers_step = {
  "setHeaders",
  "Sets several headers, in order",
  headers_options,
  sizeof (SetMultiple),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY,
  .compile = compile_multiple,
  .run = drover_step_skip,
};

const DroverStepClass drover_set_variables_step = {
  "setVariables",
  "Sets several variables, in order",
  variables_options,
  sizeof (SetMultiple),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY,
  .compile = compile_multiple,
  .run = drover_step_skip,
};

/* Indices into `patterns` and `regexes`. */
enum
{
  PATTERN_REMOVE,
  PATTERN_EXCLUDE,
  N_PATTERNS,
};

typedef struct
{
  DroverStep step;
  char *patterns[N_PATTERNS];
  GRegex *regexes[N_PATTERNS];
} RemoveMatching;

static const DroverOption pattern_options[] = {
  DROVER_OPTION ("pattern", TEXT, RemoveMatching, patterns[PATTERN_REMOVE], NULL,
                 "A name, a prefix followed by *, or a regular expression", .required = TRUE),
  DROVER_OPTION ("excludePattern", TEXT, RemoveMatching, patterns[PATTERN_EXCLUDE], NULL,
                 "A pattern for the names to keep"),
  { NULL },
};

/* As in Camel, an invalid regular expression still matches as a name or a prefix. A pattern that is only a name or a
 * prefix, as most are, is not compiled. */
static gboolean
compile_patterns (DroverStep *step, GError **errors)
{
  RemoveMatching *self = (RemoveMatching *) step;

  for (gsize i = 0; i < G_N_ELEMENTS (self->patterns) && self->patterns[i] != NULL; i++)
    {
      g_autofree char *anchored = g_strconcat ("^(?:", self->patterns[i], ")$", NULL);

      if (!g_regex_match_simple ("^[\\w-]*[*]?$", self->patterns[i], G_REGEX_RAW, 0))
        self->regexes[i] = g_regex_new (anchored, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    }

  return TRUE;
}

static gboolean
matches_pattern (RemoveMatching *self, gsize index, const char *name)
{
  const char *pattern = self->patterns[index];

  return pattern != NULL
         && (g_ascii_strcasecmp (name, pattern) == 0
             || (g_str_has_suffix (pattern, "*") && g_ascii_strncasecmp (name, pattern, strlen (pattern) - 1) == 0)
             || (self->regexes[index] != NULL && g_regex_match (self->regexes[index], name, 0, NULL)));
}

static DroverProgress
remove_matching (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  gboolean is_headers = step->klass == &drover_remove_headers_step;
  DroverMap **map = is_headers ? &exchange->message.headers : &exchange->message.properties;

  /* Iterate backwards, because a removal shifts the following entries. */
  for (guint i = *map != NULL ? (*map)->length : 0; i-- > 0;)
    {
      DroverValue *name = (*map)->entries[i].name;

      if (matches_pattern ((RemoveMatching *) step, PATTERN_REMOVE, name->text)
          && !matches_pattern ((RemoveMatching *) step, PATTERN_EXCLUDE, name->text))
        (is_headers ? drover_exchange_put_header : drover_exchange_put_property) (exchange, name, NULL);
    }

  return DROVER_PROGRESS_DONE;
}

static void
clear_patterns (DroverStep *step)
{
  g_clear_pointer (&((RemoveMatching *) step)->regexes[PATTERN_REMOVE], g_regex_unref);
  g_clear_pointer (&((RemoveMatching *) step)->regexes[PATTERN_EXCLUDE], g_regex_unref);
}

#define PATTERN_STEP(name, summary)                                                                                    \
  { name,                                                                                                              \
    summary,                                                                                                           \
    pattern_options,                                                                                                   \
    sizeof (RemoveMatching),                                                                                           \
    DROVER_STEP_INSTANT,                                                                                               \
    .compile = compile_patterns,                                                                                       \
    .run = remove_matching,                                                                                            \
    .clear = clear_patterns }

const DroverStepClass drover_remove_headers_step = PATTERN_STEP ("removeHeaders", "Removes the headers that match");
const DroverStepClass drover_remove_properties_step =
    PATTERN_STEP ("removeProperties", "Removes the properties that match");
