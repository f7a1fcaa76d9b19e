/* DroverMap, the copy-on-write map of headers, properties and variables. A message has few of them, so a linear search
 * is faster than a hash table, and a copy is one allocation.
 *
 * A copy keeps a reference to its *parent*, the map that it was copied from, and *borrows* the parent's references to
 * the names and values, so that threads do not contend for each value's reference count. A parent never changes, and a
 * map has at most MAX_ANCESTORS ancestors. */

#include "value-private.h"

#include <string.h>

constexpr guint MAX_ANCESTORS = 3;
constexpr guint MAX_BORROWED_ENTRIES = 31; /* limited by the width of `borrowed_mask` */
constexpr gsize MIN_LARGE_VALUE_LENGTH = 128;
constexpr int ASCII_CASE_BIT = 'a' ^ 'A';

/* A map with this many references is not about to be freed, so its values are not prefetched. */
constexpr int MAX_PREFETCH_REFERENCES = 8;

static inline gsize
get_allocation_size (guint capacity)
{
  return sizeof (DroverMap) + capacity * sizeof ((DroverMap *) NULL)->entries[0];
}

DroverMap *
drover_map_ref (DroverMap *self)
{
  if (self != NULL)
    drover_add_reference (&self->ref_count);
  return self;
}

static gboolean
is_borrowed (DroverMap *self, guint index)
{
  return index < MAX_BORROWED_ENTRIES && (self->borrowed_mask >> index & 1) != 0;
}

void
drover_map_unref (DroverMap *self)
{
  if (self == NULL || !drover_drop_reference (&self->ref_count))
    return;

  for (guint i = 0; i < self->length; i++)
    if (!is_borrowed (self, i))
      {
        drover_value_unref (self->entries[i].name);
        drover_value_unref (self->entries[i].value);
      }
  drover_map_unref (self->parent);
  drover_block_free (self, get_allocation_size (self->capacity));
}

/* Returns the index of @name, or -1. Searches from the end: a route mostly reads the entries that it has set, which
 * follow those of its source. */
static int
find_entry (DroverMap *self, const char *name, gsize length, gboolean ignore_case)
{
  for (guint i = self != NULL ? self->length : 0; i-- > 0;)
    {
      DroverValue *candidate = self->entries[i].name;

      /* Many names begin with "Camel", so compare the last character first. */
      if (candidate->length != length
          || (length > 0 && ((candidate->text[length - 1] ^ name[length - 1]) & ~ASCII_CASE_BIT) != 0))
        continue;
      if (candidate->text == name || memcmp (candidate->text, name, length) == 0
          || (ignore_case && g_ascii_strncasecmp (candidate->text, name, length) == 0))
        return (int) i;
    }

  return -1;
}

DroverValue *
drover_map_get (DroverMap *self, const char *name, gsize length, gboolean ignore_case)
{
  int index = find_entry (self, name, length, ignore_case);

  return index >= 0 ? self->entries[index].value : NULL;
}

static guint
count_ancestors (DroverMap *self)
{
  guint count = 0;

  while ((self = self->parent) != NULL)
    count++;
  return count;
}

/* Consumes the caller's reference to @self. Returns an unshared map with the same entries and capacity for one more. */
static DroverMap *
make_writable (DroverMap *self)
{
  static const DroverMap empty;
  guint length = self != NULL ? self->length : 0;
  gboolean is_shared = self != NULL && load_acquire (&self->ref_count) > 1;

  if (self != NULL && !is_shared && length < self->capacity)
    return self;

  guint capacity = MAX (6, length + length / 2);
  DroverMap *copy = drover_block_alloc (get_allocation_size (capacity));
  const DroverMap *source = self != NULL ? self : &empty;

  atomic_init (&copy->ref_count, 1);
  copy->length = length;
  copy->capacity = capacity;
  copy->borrowed_mask = source->borrowed_mask;
  copy->has_large_entry = source->has_large_entry;
  copy->parent = source->parent;
  memcpy (copy->entries, source->entries, length * sizeof source->entries[0]);
  if (!is_shared)
    {
      if (self != NULL)
        drover_block_free (self, get_allocation_size (self->capacity));
      return copy;
    }

  gboolean becomes_parent = count_ancestors (self) < MAX_ANCESTORS;

  copy->parent = becomes_parent ? self : drover_map_ref (self->parent);
  copy->borrowed_mask = becomes_parent ? (1U << MIN (length, MAX_BORROWED_ENTRIES)) - 1 : self->borrowed_mask;
  for (guint i = 0; i < length; i++)
    if (!is_borrowed (copy, i))
      {
        drover_value_ref (copy->entries[i].name);
        drover_value_ref (copy->entries[i].value);
      }

  if (!becomes_parent)
    drover_map_unref (self);
  return copy;
}

/* Takes ownership of @value; NULL removes the entry. Replaces *@location if that map is shared or full. */
void
drover_map_set (DroverMap **location, DroverValue *name, DroverValue *value, gboolean ignore_case)
{
  int index = find_entry (*location, name->text, name->length, ignore_case);

  if (index < 0 && value == NULL)
    return;

  DroverMap *self = *location = make_writable (*location);

  if (value != NULL && G_UNLIKELY (value->length >= MIN_LARGE_VALUE_LENGTH || value->type >= DROVER_VALUE_TYPE_FILE))
    self->has_large_entry = true;

  if (index < 0)
    {
      self->entries[self->length].name = drover_value_ref (name);
      self->entries[self->length++].value = value;
      return;
    }

  guint32 lower_mask = (1U << MIN ((guint) index, MAX_BORROWED_ENTRIES)) - 1;

  if (is_borrowed (self, index))
    {
      drover_value_ref (self->entries[index].name);
      self->borrowed_mask &= ~(lower_mask + 1);
    }
  else
    drover_value_unref (self->entries[index].value);

  self->entries[index].value = value;
  if (value == NULL)
    {
      drover_value_unref (self->entries[index].name);
      memmove (&self->entries[index], &self->entries[index + 1], (--self->length - index) * sizeof self->entries[0]);
      self->borrowed_mask = (self->borrowed_mask & lower_mask) | (self->borrowed_mask >> 1 & ~lower_mask);
    }
  else if (G_UNLIKELY (drover_name_get_header_kind (self->entries[index].name) != drover_name_get_header_kind (name)))
    {
      drover_value_unref (self->entries[index].name);
      self->entries[index].name = drover_value_ref (name);
    }
}

/* Prefetches the values that @self owns, if it is likely to be freed soon, since that writes their reference counts. */
void
drover_map_prefetch (DroverMap *self)
{
  for (guint i = 0; self != NULL && load_relaxed (&self->ref_count) < MAX_PREFETCH_REFERENCES
                    && i < MIN (self->length, MAX_BORROWED_ENTRIES);
       i++)
    if (!is_borrowed (self, i))
      drover_block_prefetch (self->entries[i].value, 1);
}

char **
drover_map_list_names (DroverMap *self)
{
  guint length = self != NULL ? self->length : 0;
  char **names = g_new0 (char *, length + 1);

  for (guint i = 0; i < length; i++)
    names[i] = g_strdup (self->entries[i].name->text);

  return names;
}
