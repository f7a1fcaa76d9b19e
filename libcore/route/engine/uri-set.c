/* A set of endpoint URIs, in which "file://in" and "file:in" are equal. */

#include "uri-set-private.h"

struct _DroverUriSet
{
  GHashTable *normalized_uris;
};

DroverUriSet *
drover_uri_set_new (void)
{
  DroverUriSet *self = g_new (DroverUriSet, 1);

  self->normalized_uris = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

void
drover_uri_set_free (DroverUriSet *self)
{
  g_hash_table_unref (self->normalized_uris);
  g_free (self);
}

static char *
normalize_uri (const char *uri)
{
  GString *text = g_string_new (uri);

  g_string_replace (text, "://", ":", 1);
  return g_strstrip (g_string_free (text, FALSE));
}

void
drover_uri_set_add (DroverUriSet *self, const char *uri)
{
  g_hash_table_add (self->normalized_uris, normalize_uri (uri));
}

gboolean
drover_uri_set_contains (DroverUriSet *self, const char *uri)
{
  g_autofree char *normalized = normalize_uri (uri);

  return g_hash_table_contains (self->normalized_uris, normalized);
}
