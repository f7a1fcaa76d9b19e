/* The tokenize language. It scans one part at a time, so its memory use depends on the longest part, not the file. */

#include "language/expression-private.h"

#include "message/value-limits-private.h"
#include "scanner-private.h"

#include <string.h>

constexpr char REGEX_METACHARACTERS[] = "\\^$.|?*+()[]{}";

/* The options of a tokenize expression, and the patterns compiled from them. Immutable after compilation. */
typedef struct
{
  char *token;
  char *end_token;
  char *parent;
  gboolean is_regex;
  gboolean is_xml;
  gboolean includes_tokens;
  gint64 group;
  char *group_delimiter;
  gboolean skips_first;
  char *source;
  char *header;

  DroverScanPattern start_pattern; /* from `token` */
  DroverScanPattern end_pattern;   /* from `end_token` */
  DroverScanPattern parent_tag;    /* from `parent` */
} Tokenizer;

const DroverOption drover_tokenize_options[] = {
  DROVER_OPTION ("token", TEXT, Tokenizer, token, NULL,
                 "The delimiter between parts: one character or a regex. With endToken, the text that starts a part. "
                 "With xml, an element name",
                 .required = TRUE),
  DROVER_OPTION ("endToken", TEXT, Tokenizer, end_token, NULL, "The text that ends a part"),
  DROVER_OPTION ("includeTokens", BOOLEAN, Tokenizer, includes_tokens, "false",
                 "Whether each part includes token and endToken"),
  DROVER_OPTION ("regex", BOOLEAN, Tokenizer, is_regex, "false", "Whether a single-character token is also a regex"),
  DROVER_OPTION ("xml", BOOLEAN, Tokenizer, is_xml, "false", "Whether the parts are XML elements"),
  DROVER_OPTION ("inheritNamespaceTagName", TEXT, Tokenizer, parent, NULL,
                 "The element whose namespace declarations are copied to each part"),
  DROVER_OPTION ("group", COUNT, Tokenizer, group, "1", "The number of consecutive parts to join into one"),
  DROVER_OPTION ("groupDelimiter", TEXT, Tokenizer, group_delimiter, NULL,
                 "The separator between the parts of a group; defaults to token"),
  DROVER_OPTION ("skipFirst", BOOLEAN, Tokenizer, skips_first, "false", "Whether the first part is skipped"),
  DROVER_OPTION ("source", TEXT, Tokenizer, source, NULL,
                 "The input to use instead of the body: header:NAME, property:NAME or variable:NAME"),
  DROVER_OPTION ("headerName", TEXT, Tokenizer, header, NULL, "The header to use as input instead of the body"),
  DROVER_OPTIONS_IGNORED ("id trim"),
  { NULL },
};

typedef struct
{
  DroverPartIterator iterator;
  DroverExpression *expression; /* keeps `tokenizer` alive */
  const Tokenizer *tokenizer;
  DroverScanner scanner;
  gboolean has_started;
  GPtrArray *namespaces; /* the xmlns declarations of the parent element, each with a leading space */
} TokenIterator;

/* Advances to the next match of @pattern and returns the match's length. Returns 0 at the end, or with @error set. */
static gsize
seek_pattern (TokenIterator *self, const DroverScanPattern *pattern, GError **error)
{
  DroverSpan found;

  if (!drover_scanner_find (&self->scanner, pattern, 0, &found, error))
    return 0;

  self->scanner.position += found.start;
  return found.end - found.start;
}

/* Reads the next part that is enclosed by `token` and `end_token`. */
static DroverValue *
read_enclosed_part (TokenIterator *self, GError **error)
{
  gsize start_token_length = seek_pattern (self, &self->tokenizer->start_pattern, error);
  DroverSpan end_token;

  if (start_token_length == 0
      || !drover_scanner_find (&self->scanner, &self->tokenizer->end_pattern, start_token_length, &end_token, error))
    return NULL;

  const char *text = drover_scanner_peek (&self->scanner);

  self->scanner.position += end_token.end;
  return self->tokenizer->includes_tokens
             ? drover_value_new_text (text, end_token.end)
             : drover_value_new_text (text + start_token_length, end_token.start - start_token_length);
}

/* Consumes the input through the parent element's start tag, and stores its declarations in self->namespaces. */
static gboolean
read_namespaces (TokenIterator *self, GError **error)
{
  GError *local_error = NULL;
  gsize length = seek_pattern (self, &self->tokenizer->parent_tag, &local_error);
  g_autofree char *tag = g_utf8_make_valid (drover_scanner_peek (&self->scanner), length);
  g_auto (GStrv) fragments = g_regex_split_simple ("\\s(xmlns(?::[^\\s=]+)?\\s*=\\s*(?:\"[^\"]*\"|'[^']*'))", tag,
                                                   G_REGEX_DEFAULT, G_REGEX_MATCH_DEFAULT);

  self->namespaces = g_ptr_array_new_with_free_func (g_free);
  for (guint i = 1; i < g_strv_length (fragments); i += 2)
    g_ptr_array_add (self->namespaces, g_strconcat (" ", fragments[i], NULL));

  self->scanner.position += length;
  if (local_error != NULL)
    g_propagate_error (error, local_error);
  return local_error == NULL;
}

/* Consumes and returns the element of @length bytes at the scanner's position; @tag_length is that of its start tag.
 * Adds each inherited namespace that the start tag does not declare itself. */
static DroverValue *
consume_element (TokenIterator *self, gsize tag_length, gsize length)
{
  const char *text = drover_scanner_peek (&self->scanner);
  gsize tag_end = tag_length - (text[tag_length - 2] == '/' ? 2 : 1);

  self->scanner.position += length;
  if (self->namespaces == NULL)
    return drover_value_new_text (text, length);

  g_autoptr (GString) element = g_string_new_len (text, tag_end);

  for (guint i = 0; i < self->namespaces->len; i++)
    {
      const char *declaration = self->namespaces->pdata[i];

      if (memmem (text, tag_end, declaration + 1, strcspn (declaration, "=")) == NULL)
        g_string_append (element, declaration);
    }

  g_string_append_len (element, text + tag_end, length - tag_end);
  return drover_value_new_text (element->str, element->len);
}

/* Reads the next element named `token`, including any nested elements of the same name. */
static DroverValue *
read_element (TokenIterator *self, GError **error)
{
  DroverSpan tag = { 0 };
  gsize tag_length = 0;
  int depth = 0;

  while (drover_scanner_find (&self->scanner, &self->tokenizer->start_pattern, tag.end, &tag, error))
    {
      const char *text = drover_scanner_peek (&self->scanner);

      if (tag.start == tag.end)
        return depth > 0 ? drover_simple_fail (error, "XML input ends inside <%s>", self->tokenizer->token) : NULL;

      gboolean is_end_tag = text[tag.start + 1] == '/';

      if (depth == 0)
        {
          self->scanner.position += is_end_tag ? tag.end : tag.start;
          tag_length = is_end_tag ? 0 : tag.end - tag.start;
          depth = tag_length > 0 && text[tag.end - 2] != '/';
          tag.end = tag_length;
        }
      else
        depth += is_end_tag ? -1 : text[tag.end - 2] != '/';

      if (depth == 0 && tag_length > 0)
        return consume_element (self, tag_length, tag.end);
    }

  return NULL;
}

static DroverValue *
read_single_part (TokenIterator *self, GError **error)
{
  if (self->tokenizer->is_xml)
    return read_element (self, error);

  return self->tokenizer->end_token != NULL
             ? read_enclosed_part (self, error)
             : drover_scanner_read_delimited (&self->scanner, &self->tokenizer->start_pattern, error);
}

/* Joins up to `group` parts. @error must not be NULL. */
static DroverValue *
read_group (TokenIterator *self, GError **error)
{
  g_autoptr (GString) joined = g_string_new (NULL);
  gint64 count = 0;

  for (DroverValue *part; count < self->tokenizer->group && (part = read_single_part (self, error)) != NULL; count++)
    {
      g_string_append (joined, count > 0 ? self->tokenizer->group_delimiter : "");
      g_string_append_len (joined, part->text, part->length);
      drover_value_unref (part);
      if (!drover_check_value_size (joined->len, "tokenize: a group", error))
        return NULL;
    }

  return count > 0 && *error == NULL ? drover_value_new_text (joined->str, joined->len) : NULL;
}

static DroverValue *
read_next_part (DroverPartIterator *iterator, GError **error)
{
  TokenIterator *self = (TokenIterator *) iterator;
  const Tokenizer *tokenizer = self->tokenizer;
  DroverValue *part = NULL;
  GError *local_error = NULL;

  if (!self->has_started && (!tokenizer->parent_tag.is_tag || read_namespaces (self, &local_error))
      && tokenizer->skips_first)
    drover_value_unref (read_single_part (self, &local_error));
  self->has_started = TRUE;

  if (local_error == NULL)
    part = tokenizer->group > 1 ? read_group (self, &local_error) : read_single_part (self, &local_error);
  if (local_error != NULL)
    g_propagate_error (error, local_error);
  return part;
}

static void
token_iterator_free (DroverPartIterator *iterator)
{
  TokenIterator *self = (TokenIterator *) iterator;

  drover_scanner_clear (&self->scanner);
  drover_expression_unref (self->expression);
  g_clear_pointer (&self->namespaces, g_ptr_array_unref);
  g_free (self);
}

static DroverPartIterator *
create_iterator (DroverExpression *expression, DroverExchange *exchange, GError **error)
{
  g_autoptr (DroverValue) input = NULL;
  TokenIterator *self = g_new (TokenIterator, 1);

  *self =
      (TokenIterator){ { read_next_part, token_iterator_free }, drover_expression_ref (expression), expression->data };
  if (drover_expression_evaluate (expression->operands->pdata[0], exchange, &input, error)
      && drover_scanner_open (&self->scanner, input, error))
    return &self->iterator;

  token_iterator_free (&self->iterator);
  return NULL;
}

/* Outside `split`, the expression evaluates to a list of all the parts. */
static gboolean
evaluate_to_list (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  g_autoptr (GPtrArray) items = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);
  GError *local_error = NULL;
  g_autoptr (DroverPartIterator) iterator = create_iterator (self, exchange, &local_error);
  gsize size = 0;

  for (DroverValue *part; local_error == NULL && (part = read_next_part (iterator, &local_error)) != NULL;)
    {
      g_ptr_array_add (items, part);
      size += part->length + DROVER_VALUE_OVERHEAD;
      drover_check_value_size (size, "tokenize: the list of parts", &local_error);
    }

  if (local_error == NULL)
    return drover_operand_take_value (result, drover_value_new_list ((DroverValue **) items->pdata, items->len));

  g_propagate_error (error, local_error);
  return FALSE;
}

static gboolean
set_regex (DroverScanPattern *pattern, const char *source, GError **error)
{
  pattern->regex = g_regex_new (source, G_REGEX_RAW | G_REGEX_DOTALL, G_REGEX_MATCH_DEFAULT, error);
  return pattern->regex != NULL;
}

/* Creates a pattern for the tag @name, which may include angle brackets. Modifies @name and borrows it. */
static DroverScanPattern
create_tag_pattern (char *name)
{
  g_strstrip (g_strdelimit (name, "</>", ' '));
  return (DroverScanPattern){ name, strlen (name), .is_tag = TRUE };
}

/* Replaces the escape sequences in @text in place. Returns whether it had no unescaped regex metacharacters. */
static gboolean
unescape_text (char *text)
{
  gboolean is_literal = TRUE;
  char *output = text;

  for (const char *cursor = text; *cursor != '\0'; cursor++)
    if (cursor[0] == '\\' && cursor[1] != '\0' && (strchr ("nrt", cursor[1]) != NULL || g_ascii_ispunct (cursor[1])))
      {
        cursor++;
        *output++ = (char) (*cursor == 'n' ? '\n' : *cursor == 'r' ? '\r' : *cursor == 't' ? '\t' : *cursor);
      }
    else
      is_literal &= strchr (REGEX_METACHARACTERS, *output++ = *cursor) == NULL;

  *output = '\0';
  return is_literal;
}

static gboolean
compile_patterns (Tokenizer *self, GError **error)
{
  g_autofree char *pattern = g_strdup (self->token);
  gboolean is_literal = unescape_text (self->token) || (!self->is_regex && strlen (pattern) == 1);

  if (*pattern == '\0' || g_strcmp0 (self->end_token, "") == 0 || strstr (pattern, "${") != NULL)
    return drover_simple_fail (
               error, "tokenize: token (\"%.40s\") must be a non-empty literal, and endToken cannot be empty", pattern)
           != NULL;

  if (self->group_delimiter == NULL)
    self->group_delimiter = g_strdup (self->is_xml || self->end_token != NULL ? "" : self->token);
  else
    unescape_text (self->group_delimiter);

  if (self->is_xml)
    {
      self->start_pattern = create_tag_pattern (self->token);
      if (self->parent != NULL)
        self->parent_tag = create_tag_pattern (self->parent);
      return TRUE;
    }

  self->start_pattern = (DroverScanPattern){ self->token, strlen (self->token) };
  if (self->end_token == NULL)
    return is_literal || set_regex (&self->start_pattern, pattern, error);

  unescape_text (self->end_token);
  self->end_pattern = (DroverScanPattern){ self->end_token, strlen (self->end_token) };
  return TRUE;
}

static void
tokenizer_free (gpointer data)
{
  Tokenizer *self = data;

  drover_options_clear (drover_tokenize_options, self);
  g_clear_pointer (&self->start_pattern.regex, g_regex_unref);
  g_free (self);
}

DroverExpression *
drover_tokenize_compile (DroverNode *node, GError **errors)
{
  g_autoptr (DroverExpression) self = drover_expression_new (evaluate_to_list, NULL);
  Tokenizer *tokenizer = g_new0 (Tokenizer, 1);
  GError *error = NULL;

  self->create_iterator = create_iterator;
  self->data = tokenizer;
  self->free_data = tokenizer_free;
  if (!drover_options_read ((DroverOptionGroup[]){ { drover_tokenize_options, tokenizer }, { NULL } }, "tokenize", node,
                            errors))
    return NULL;

  g_autofree char *header = tokenizer->header != NULL ? g_strconcat ("header:", tokenizer->header, NULL) : NULL;
  DroverExpression *source = compile_patterns (tokenizer, &error)
                                 ? drover_simple_compile_source (header != NULL ? header : tokenizer->source, &error)
                                 : NULL;

  if (source == NULL)
    {
      drover_node_add_error (node, errors, error);
      return NULL;
    }

  drover_expression_add_operand (self, source);
  return g_steal_pointer (&self);
}
