/* Parses JSON with simdjson, which has only a C++ API. It visits every value, so the whole document is validated. */

#include "json.h"

#include <algorithm>
#include <memory_resource>
#include <simdjson.h>
#include <unordered_map>
#include <vector>

#define MAX_DEPTH 256

/* In an object with more members, duplicate names are found with a hash table instead of pairwise. */
constexpr ptrdiff_t MAX_PAIRWISE_MEMBERS = 30;
constexpr size_t SMALL_DOCUMENT_BYTES = 4096;

using simdjson::error_code;
using simdjson::SUCCESS;
using simdjson::ondemand::json_type;

struct _JsonDocument
{
  std::string padded;                /* the input, with the padding that simdjson requires */
  simdjson::ondemand::parser parser; /* owns the unescaped strings */
  char initial_buffer[SMALL_DOCUMENT_BYTES];
  std::pmr::monotonic_buffer_resource items{ initial_buffer, sizeof initial_buffer };
  std::vector<Json> stack; /* the root, then the items of the arrays and objects that are being parsed */
};

namespace
{

/* Each thread caches its last small document: allocating the buffers would be a fifth of the time of the next parse. */
GPrivate cached_document = G_PRIVATE_INIT ([] (gpointer document) { delete static_cast<JsonDocument *> (document); });

JsonDocument *
acquire_document ()
{
  auto *cached = static_cast<JsonDocument *> (g_private_get (&cached_document));

  g_private_set (&cached_document, nullptr);
  return cached != nullptr ? cached : new JsonDocument;
}

std::string_view
get_name (const Json &member)
{
  return { member.name, member.name_length };
}

/* Exact for up to MAX_PAIRWISE_MEMBERS members; true for any larger object. */
bool
may_have_duplicate_names (const Json *first, const Json *end)
{
  for (const Json *member = first; member < end; member++)
    for (const Json *other = first; other < member; other++)
      if (end - first > MAX_PAIRWISE_MEMBERS || get_name (*other) == get_name (*member))
        return true;

  return false;
}

/* As in Camel, a duplicated name keeps its first position and its last value. Returns the new end of the members. */
Json *
merge_duplicate_names (Json *first, Json *end)
{
  std::unordered_map<std::string_view, Json *> slots_by_name;
  Json *new_end = first;

  for (Json *member = first; member < end; member++)
    {
      Json *slot = slots_by_name.try_emplace (get_name (*member), new_end).first->second;

      *slot = *member;
      new_end += slot == new_end;
    }

  return new_end;
}

/* Pops the items from index @start upwards, and makes them the children of the item at @start - 1. */
void
finish_container (JsonDocument *self, JsonKind kind, size_t start)
{
  Json *first = self->stack.data () + start;
  Json *end = self->stack.data () + self->stack.size ();
  size_t count =
      (kind == JSON_OBJECT && may_have_duplicate_names (first, end) ? merge_duplicate_names (first, end) : end) - first;
  Json *items = std::pmr::polymorphic_allocator<Json> (&self->items).allocate (count);

  std::copy_n (first, count, items);
  first[-1].kind = kind;
  first[-1].length = count;
  first[-1].items = items;
  self->stack.resize (start);
}

template <typename Source> error_code read_value (JsonDocument *self, Source &source, int depth);

/* @value is a reference because GCC copies it with wide loads of narrow stores, which stall store forwarding. */
error_code
add_item (JsonDocument *self, simdjson::ondemand::value &value, std::string_view name, int depth)
{
  Json &item = self->stack.emplace_back ();

  item.name = name.data ();
  item.name_length = name.size ();
  return read_value (self, value, depth + 1);
}

/* Parses @source into the top of the stack. @source is a document or a value, which have no common base class. */
template <typename Source>
error_code
read_value (JsonDocument *self, Source &source, int depth)
{
  Json &result = self->stack.back (); /* valid only until the next push */
  size_t start = self->stack.size ();
  simdjson::ondemand::array array;
  simdjson::ondemand::object object;
  simdjson::ondemand::value value;
  std::string_view text;
  json_type type;
  bool boolean;

  SIMDJSON_TRY (source.type ().get (type));
  if ((type == json_type::array || type == json_type::object) && depth >= MAX_DEPTH)
    return simdjson::DEPTH_ERROR;

  switch (type)
    {
    case json_type::array:
      SIMDJSON_TRY (source.get_array ().get (array));
      for (auto item : array)
        {
          SIMDJSON_TRY (item.get (value));
          SIMDJSON_TRY (add_item (self, value, {}, depth));
        }
      finish_container (self, JSON_ARRAY, start);
      return SUCCESS;
    case json_type::object:
      SIMDJSON_TRY (source.get_object ().get (object));
      for (auto member : object)
        {
          SIMDJSON_TRY (member.unescaped_key ().get (text));
          SIMDJSON_TRY (member.value ().get (value));
          SIMDJSON_TRY (add_item (self, value, text, depth));
        }
      finish_container (self, JSON_OBJECT, start);
      return SUCCESS;
    case json_type::string:
      SIMDJSON_TRY (source.get_string ().get (text));
      result.kind = JSON_TEXT;
      result.length = text.size ();
      result.text = text.data ();
      return SUCCESS;
    case json_type::number:
      SIMDJSON_TRY (source.is_integer ().get (boolean));
      result.kind = boolean ? JSON_INTEGER : JSON_REAL;
      return (boolean ? source.get_int64 ().get (result.integer) : source.get_double ().get (result.real)) == SUCCESS
                 ? SUCCESS
                 : simdjson::NUMBER_ERROR;
    case json_type::boolean:
      SIMDJSON_TRY (source.get_bool ().get (boolean));
      result.kind = JSON_BOOLEAN;
      result.integer = boolean;
      return SUCCESS;
    default:
      SIMDJSON_TRY (source.is_null ().get (boolean));
      result.kind = JSON_NULL;
      return boolean ? SUCCESS : simdjson::INCORRECT_TYPE;
    }
}

const char *
describe_error (error_code code)
{
  switch (code)
    {
    case simdjson::EMPTY:
      return "it is empty";
    case simdjson::CAPACITY:
      return "it is over 4 GiB";
    case simdjson::DEPTH_ERROR:
      return "it is nested more than " G_STRINGIFY (MAX_DEPTH) " deep";
    case simdjson::NUMBER_ERROR:
      return "it has a number that is malformed or does not fit in 64 bits";
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8";
    case simdjson::UNCLOSED_STRING:
      return "a string has no closing quote";
    case simdjson::UNESCAPED_CHARS:
      return "a string contains an unescaped line break or other control character";
    case simdjson::STRING_ERROR:
      return "a string contains an invalid escape sequence";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return "it does not end with its closing bracket";
    case simdjson::TRAILING_CONTENT:
      return "it has trailing content after the root value";
    default:
      return "it is not strict JSON, which has no comments, single quotes, trailing commas or NaN";
    }
}

/* @error_position points into @text, or is null if the location of the error is unknown. */
void
set_parse_error (error_code code, const char *text, const char *error_position, GError **error)
{
  if (error_position == nullptr)
    return g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "jsonpath cannot read the message: %s",
                        describe_error (code));

  std::string_view before (text, error_position - text);

  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "jsonpath cannot read the message, at %td:%zu: %s",
               std::count (before.begin (), before.end (), '\n') + 1, before.size () - before.rfind ('\n'),
               describe_error (code));
}

}

JsonDocument *
json_document_read (const char *text, gsize length, GError **error)
{
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string_view content (text, length);

  if (content.starts_with (byte_order_mark))
    content.remove_prefix (byte_order_mark.size ());

  std::unique_ptr<JsonDocument> self (acquire_document ());
  std::string &padded = self->padded;
  simdjson::ondemand::document document;
  const char *error_position = nullptr;

  padded.reserve (content.size () + simdjson::SIMDJSON_PADDING);
  padded.assign (content).append (simdjson::SIMDJSON_PADDING, '\0');

  error_code code = self->parser.iterate (padded.data (), content.size (), padded.size ()).get (document);

  self->stack.emplace_back ();
  if (code == simdjson::UTF8_ERROR)
    g_utf8_validate_len (padded.data (), content.size (), &error_position);
  else if (code == SUCCESS)
    {
      code = read_value (self.get (), document, 0);
      if (document.current_location ().get (error_position) == SUCCESS && code == SUCCESS)
        code = simdjson::TRAILING_CONTENT;
    }

  if (code == SUCCESS)
    return self.release ();

  set_parse_error (code, padded.data (), code == simdjson::INCOMPLETE_ARRAY_OR_OBJECT ? nullptr : error_position,
                   error);
  return nullptr;
}

const Json *
json_document_get_root (JsonDocument *self)
{
  return self->stack.data ();
}

void
json_document_free (JsonDocument *self)
{
  if (self->padded.size () > SMALL_DOCUMENT_BYTES)
    return delete self;

  self->items.release ();
  self->stack.clear ();
  g_private_replace (&cached_document, self);
}
