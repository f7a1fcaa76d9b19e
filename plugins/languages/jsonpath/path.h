/* The syntax tree of a JSONPath, in the dialect of Jayway JsonPath, which Camel uses. */

#pragma once

#include "json.h"

typedef enum
{
  TERM_PATH, /* `terms` are its segments; `text` is "$" or "@" */

  /* Segments */
  TERM_UNION,   /* `terms` are its selectors */
  TERM_DESCENT, /* "..": selects a node and all its descendants */
  TERM_LENGTH,

  /* Selectors */
  TERM_NAME,  /* `text` is the name */
  TERM_INDEX, /* numbers[0] is the index */
  TERM_SLICE, /* from numbers[0] up to, but not including, numbers[1] */
  TERM_WILDCARD,
  TERM_FILTER,

  /* Conditions */
  TERM_OR,
  TERM_AND,
  TERM_NOT,
  TERM_COMPARISON, /* numbers[0] is the Operator; `terms` are the two operands */

  /* Operands, besides paths */
  TERM_LITERAL,
  TERM_SIMPLE, /* an expression in the simple language */
  TERM_REGEX,
} TermKind;

/* The first three are bit flags, for the results of a comparison that an operator accepts: <= is LESS | EQUAL. */
typedef enum
{
  OPERATOR_LESS = 1,
  OPERATOR_EQUAL = 2,
  OPERATOR_GREATER = 4,
  OPERATOR_UNEQUAL = 8,
  OPERATOR_MATCHES,
  OPERATOR_IN,
  OPERATOR_NOT_IN,
  OPERATOR_CONTAINS,
  OPERATOR_SIZE,
  OPERATOR_EMPTY,
} Operator;

typedef struct
{
  TermKind kind;
  GPtrArray *terms;
  char *text;
  gint64 numbers[2];
  Json literal; /* a string points to `text`; the items of an array are copies of the literals in `terms` */
  DroverExpression *simple;
  GRegex *regex;
} Term;

void term_free (Term *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Term, term_free)

Term *path_parse (const char *text, GError **error);
gboolean path_is_definite (const Term *path);

/* The state of one evaluation of a path. */
typedef struct
{
  const Json *root;
  DroverExchange *exchange;
  GPtrArray *allocations; /* owns the memory of computed nodes, which are not in the document */
  GError *error;
} PathEvaluation;

GPtrArray *path_select (const Term *path, const Json *current, PathEvaluation *evaluation);
