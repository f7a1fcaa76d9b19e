/* Starts a context on the route files of the fixture's directory, and reloads them. */

#pragma once

#include "route-fixture.h"

typedef struct
{
  gboolean is_finished;
  char *text; /* the summary, or the error's message */
  int code;   /* the error code, or -1 on success */
} ReloadResult;

static inline void
reload_result_clear (ReloadResult *self)
{
  g_clear_pointer (&self->text, g_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (ReloadResult, reload_result_clear)

static inline void
on_reloaded (GObject *context, GAsyncResult *async_result, gpointer data)
{
  ReloadResult *self = data;
  g_autoptr (GError) error = NULL;

  if (!drover_context_reload_finish (DROVER_CONTEXT (context), async_result, &self->text, &error))
    self->text = g_strdup (error->message);
  self->code = error != NULL ? error->code : -1;
  self->is_finished = TRUE;
}

static inline void
start_with_routes (RouteFixture *fixture, const char *routes)
{
  g_autoptr (GError) error = NULL;

  fixture_write_file (fixture, "routes.yaml", routes);
  drover_context_load_application (fixture->context, (const char *[]) { fixture->directory, NULL }, NULL, &error);
  g_assert_no_error (error);
  drover_context_start (fixture->context, &error);
  g_assert_no_error (error);
}

/* If @routes is NULL, the file is not rewritten. */
static inline void
begin_reload (RouteFixture *fixture, const char *routes, ReloadResult *result)
{
  if (routes != NULL)
    fixture_write_file (fixture, "routes.yaml", routes);
  drover_context_reload_async (fixture->context, NULL, on_reloaded, result);
}

/* Reloads, and checks that the summary or the error message contains @expected. */
static inline void
assert_reload (RouteFixture *fixture, const char *routes, const char *expected)
{
  g_auto (ReloadResult) result = { FALSE };

  begin_reload (fixture, routes, &result);
  wait_until (result.is_finished);
  assert_contains (result.text, expected);
}

static inline DroverService *
dup_route (RouteFixture *fixture, const char *id)
{
  return drover_controller_lookup (drover_context_get_controller (fixture->context), id, NULL);
}

#define ROUTE(id, uri, steps) "- route: {id: " id ", from: {uri: \"" uri "\", steps: [" steps "]}}\n"
#define RECORD_WITH_PREFIX(prefix) "setBody: {simple: \"" prefix "${body}\"}, process: record"
