/* A set of endpoint URIs. It needs no engine, and is not thread-safe. */

#pragma once

#include <glib.h>

typedef struct _DroverUriSet DroverUriSet;

DroverUriSet *drover_uri_set_new (void);
void drover_uri_set_free (DroverUriSet *self);
void drover_uri_set_add (DroverUriSet *self, const char *uri);
gboolean drover_uri_set_contains (DroverUriSet *self, const char *uri);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverUriSet, drover_uri_set_free)
