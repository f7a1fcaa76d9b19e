/* A recursive-descent parser for JSONPath. It builds the tree of terms that path.h describes. */

#include "path.h"

#include <string.h>

constexpr guint MAX_NESTING = 64;

typedef struct
{
  const char *cursor;
  guint nesting;
  GError *error;
} Parser;

static Term *parse_disjunction (Parser *parser);

static Term *
term_new (TermKind kind)
{
  Term *self = g_new0 (Term, 1);

  self->kind = kind;
  self->terms = g_ptr_array_new_with_free_func ((GDestroyNotify) term_free);
  return self;
}

void
term_free (Term *self)
{
  g_ptr_array_unref (self->terms);
  g_free (self->text);
  if (self->literal.kind == JSON_ARRAY)
    g_free ((gpointer) self->literal.items);
  g_clear_pointer (&self->simple, drover_expression_unref);
  g_clear_pointer (&self->regex, g_regex_unref);
  g_free (self);
}

/* Takes ownership of @term, and returns @self. */
static Term *
add_child (Term *self, Term *term)
{
  g_ptr_array_add (self->terms, term);
  return self;
}

/* Records the first error, and moves the cursor to the end of the input so that every parsing loop terminates. */
static void
report_expected (Parser *parser, const char *expected)
{
  /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): accept_token () never advances past the terminator */
  const char *position = *parser->cursor != '\0' ? "at " : "at its end";

  if (parser->error == NULL)
    g_set_error (&parser->error, DROVER_ERROR, DROVER_ERROR_INVALID, "the JSONPath needs %s %s%.30s", expected,
                 position, parser->cursor);
  parser->cursor = "";
}

/* Consumes @token, and any white space before it, if it is next in the input. */
static gboolean
accept_token (Parser *parser, const char *token)
{
  const char *cursor = parser->cursor + strspn (parser->cursor, " \t\r\n");

  if (g_str_has_prefix (cursor, token))
    parser->cursor = cursor + strlen (token);
  return g_str_has_prefix (cursor, token);
}

static void
expect_token (Parser *parser, const char *token)
{
  if (!accept_token (parser, token))
    report_expected (parser, token);
}

/* Returns the text between two occurrences of @delimiter, or NULL if the next token is not @delimiter. */
static char *
parse_delimited (Parser *parser, const char *delimiter, gboolean keeps_escapes)
{
  if (!accept_token (parser, delimiter))
    return NULL;

  GString *text = g_string_new (NULL);

  for (; *parser->cursor != '\0' && *parser->cursor != *delimiter; parser->cursor++)
    {
      if (*parser->cursor == '\\' && parser->cursor[1] != '\0')
        g_string_append_len (text, parser->cursor++, keeps_escapes);
      g_string_append_c (text, *parser->cursor);
    }

  expect_token (parser, delimiter);
  return g_string_free (text, FALSE);
}

static char *
parse_quoted (Parser *parser)
{
  char *text = parse_delimited (parser, "'", FALSE);

  return text != NULL ? text : parse_delimited (parser, "\"", FALSE);
}

static gboolean
parse_index (Parser *parser, gint64 *index)
{
  char *end;
  gint64 number = g_ascii_strtoll (parser->cursor, &end, 10);
  gboolean found = end > parser->cursor;

  *index = found ? CLAMP (number, G_MININT, G_MAXINT) : *index;
  parser->cursor = end;
  return found;
}

static Term *
parse_selector (Parser *parser)
{
  if (accept_token (parser, "*"))
    return term_new (TERM_WILDCARD);
  if (accept_token (parser, "?"))
    return add_child (term_new (TERM_FILTER), parse_disjunction (parser));

  char *name = parse_quoted (parser);
  Term *self = term_new (name != NULL ? TERM_NAME : TERM_INDEX);
  gboolean has_index = name == NULL && parse_index (parser, &self->numbers[0]);

  self->text = name;
  self->numbers[1] = G_MAXINT;
  if (name == NULL && accept_token (parser, ":"))
    {
      self->kind = TERM_SLICE;
      parse_index (parser, &self->numbers[1]);
    }
  else if (name == NULL && !has_index)
    report_expected (parser, "a name, an index or a filter");
  else if (name != NULL && strstr (name, "${") != NULL)
    report_expected (parser, "a literal name, without ${…},");
  return self;
}

static Term *
parse_segment (Parser *parser)
{
  if (*parser->cursor == '[' && accept_token (parser, "["))
    {
      Term *self = term_new (TERM_UNION);

      do
        add_child (self, parse_selector (parser));
      while (accept_token (parser, ","));
      expect_token (parser, "]");
      return self;
    }

  if (accept_token (parser, "length()") || accept_token (parser, "size()"))
    return term_new (TERM_LENGTH);

  gsize length = strcspn (parser->cursor, ".[]() \t\r\n=!<>&|,{");
  Term *selector = term_new (length == 1 && *parser->cursor == '*' ? TERM_WILDCARD : TERM_NAME);

  selector->text = g_strndup (parser->cursor, length);
  if (length == 0 || parser->cursor[length] == '(' || parser->cursor[length] == '{')
    report_expected (parser, "a name, or the function length(),");
  else
    parser->cursor += length;
  return add_child (term_new (TERM_UNION), selector);
}

/* A path that starts with neither $ nor @ is relative to the root. */
static Term *
parse_path (Parser *parser)
{
  Term *self = term_new (TERM_PATH);
  gboolean is_relative = accept_token (parser, "@");

  self->text = g_strdup (is_relative ? "@" : "$");
  if (!is_relative && !accept_token (parser, "$") && *parser->cursor != '.')
    add_child (self, parse_segment (parser));

  /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): as in report_expected () */
  while (*parser->cursor == '.' || *parser->cursor == '[')
    {
      if (accept_token (parser, ".."))
        add_child (self, term_new (TERM_DESCENT));
      else
        accept_token (parser, ".");
      add_child (self, parse_segment (parser));
    }

  return self;
}

/* Takes ownership of @text, which is NULL unless @value is a string. */
static Term *
create_literal (Json value, char *text)
{
  Term *self = term_new (TERM_LITERAL);

  self->text = text;
  self->literal = text != NULL ? (Json){ JSON_TEXT, strlen (text), .text = text } : value;
  return self;
}

/* Takes ownership of @text. The result of a ${…} in it is used only as a value, and is never parsed as JSONPath. */
static Term *
create_string_operand (Parser *parser, char *text)
{
  g_autofree char *owned_text = text;

  if (strstr (text, "${") == NULL)
    return create_literal ((Json){ JSON_TEXT }, g_steal_pointer (&owned_text));

  Term *self = term_new (TERM_SIMPLE);

  self->simple = drover_expression_new_simple (text, parser->error == NULL ? &parser->error : NULL);
  return self;
}

static Term *
parse_scalar (Parser *parser)
{
  char *text = parse_quoted (parser);
  char *end;

  if (text != NULL)
    return create_literal ((Json){ JSON_TEXT }, text);
  if (accept_token (parser, "true"))
    return create_literal ((Json){ JSON_BOOLEAN, .integer = TRUE }, NULL);
  if (accept_token (parser, "false"))
    return create_literal ((Json){ JSON_BOOLEAN, .integer = FALSE }, NULL);
  if (accept_token (parser, "null"))
    return create_literal ((Json){ JSON_NULL }, NULL);

  Json number = { JSON_REAL, .real = g_ascii_strtod (parser->cursor, &end) };

  if (parser->cursor + strspn (parser->cursor, " -0123456789") >= end)
    number = (Json){ JSON_INTEGER, .integer = g_ascii_strtoll (parser->cursor, NULL, 10) };
  if (end == parser->cursor)
    report_expected (parser, "a value");
  else
    parser->cursor = end;
  return create_literal (number, NULL);
}

static Term *
parse_array (Parser *parser)
{
  Term *self = term_new (TERM_LITERAL);

  do
    add_child (self, parse_scalar (parser));
  while (accept_token (parser, ","));
  expect_token (parser, "]");

  Json *items = g_new (Json, self->terms->len);

  for (guint i = 0; i < self->terms->len; i++)
    items[i] = ((Term *) self->terms->pdata[i])->literal;
  self->literal = (Json){ JSON_ARRAY, self->terms->len, .items = items };
  return self;
}

static Term *
parse_value (Parser *parser)
{
  char *text = parse_quoted (parser);

  if (text != NULL)
    return create_string_operand (parser, text);

  accept_token (parser, "");
  if (g_str_has_prefix (parser->cursor, "${"))
    {
      text = g_strndup (parser->cursor, strcspn (parser->cursor, "}") + 1);
      parser->cursor += strlen (text);
      return create_string_operand (parser, text);
    }

  if (*parser->cursor == '@' || *parser->cursor == '$')
    return parse_path (parser);
  return accept_token (parser, "[") ? parse_array (parser) : parse_scalar (parser);
}

static Term *
parse_regex (Parser *parser)
{
  g_autofree char *pattern = parse_delimited (parser, "/", TRUE);
  g_autofree char *anchored_pattern = g_strconcat ("\\A(?:", pattern != NULL ? pattern : "", ")\\z", NULL);
  Term *self = term_new (TERM_REGEX);

  if (pattern == NULL)
    report_expected (parser, "a /regex/");
  else
    self->regex = drover_parse_regex (anchored_pattern, accept_token (parser, "i") ? G_REGEX_CASELESS : G_REGEX_DEFAULT,
                                      parser->error == NULL ? &parser->error : NULL);
  return self;
}

/* Takes ownership of @left. */
static Term *
parse_comparison (Parser *parser, Term *left)
{
  static const struct
  {
    const char *token;
    Operator code;
  } operators[] = {
    { "==", OPERATOR_EQUAL },
    { "!=", OPERATOR_UNEQUAL },
    { "<=", OPERATOR_LESS | OPERATOR_EQUAL },
    { ">=", OPERATOR_GREATER | OPERATOR_EQUAL },
    { "<", OPERATOR_LESS },
    { ">", OPERATOR_GREATER },
    { "=~", OPERATOR_MATCHES },
    { "in", OPERATOR_IN },
    { "nin", OPERATOR_NOT_IN },
    { "contains", OPERATOR_CONTAINS },
    { "size", OPERATOR_SIZE },
    { "empty", OPERATOR_EMPTY },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (operators); i++)
    if (accept_token (parser, operators[i].token))
      {
        Term *self = add_child (term_new (TERM_COMPARISON), left);

        self->numbers[0] = operators[i].code;
        return add_child (self, operators[i].code == OPERATOR_MATCHES ? parse_regex (parser) : parse_value (parser));
      }

  if (left->kind != TERM_PATH)
    report_expected (parser, "an operator");
  return left;
}

static Term *
parse_condition (Parser *parser)
{
  Term *self;

  if (++parser->nesting > MAX_NESTING)
    report_expected (parser, "less nesting");

  if (accept_token (parser, "!"))
    self = add_child (term_new (TERM_NOT), parse_condition (parser));
  else if (accept_token (parser, "("))
    {
      self = parse_disjunction (parser);
      expect_token (parser, ")");
    }
  else
    self = parse_comparison (parser, parse_value (parser));

  parser->nesting--;
  return self;
}

static Term *
parse_disjunction (Parser *parser)
{
  Term *disjunction = term_new (TERM_OR);

  do
    {
      Term *conjunction = term_new (TERM_AND);

      do
        add_child (conjunction, parse_condition (parser));
      while (accept_token (parser, "&&"));
      add_child (disjunction, conjunction);
    }
  while (accept_token (parser, "||"));

  return disjunction;
}

/* Camel's short form: a.b.c > 1 is $.a.b[?(@.c > 1)]. */
static void
add_short_filter (Parser *parser, Term *path)
{
  Term *left = add_child (term_new (TERM_PATH), g_ptr_array_steal_index (path->terms, path->terms->len - 1));

  left->text = g_strdup ("@");
  add_child (path,
             add_child (term_new (TERM_UNION), add_child (term_new (TERM_FILTER), parse_comparison (parser, left))));
}

Term *
path_parse (const char *text, GError **error)
{
  Parser parser = { text };
  g_autoptr (Term) path = parse_path (&parser);

  if (*parser.cursor != '\0' && path->terms->len > 0)
    add_short_filter (&parser, path);
  if (*parser.cursor != '\0')
    report_expected (&parser, "no further text");
  if (parser.error == NULL)
    return g_steal_pointer (&path);

  g_propagate_error (error, parser.error);
  return NULL;
}
