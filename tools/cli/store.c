/* drover store: lists, shows, replays and removes stored messages. */

#include "store.h"

#include "../remote/instance.h"
#include "../remote/text.h"
#include "../remote/values.h"

#include <glib/gstdio.h>

constexpr guint PAGE_SIZE_IN_MESSAGES = 1000;

typedef struct
{
  GArray *ids; /* gint64, sorted and distinct */
  GPtrArray *stores;
  gboolean selects_all;
  gboolean includes_other_files;
  gboolean shows_body;
  gboolean as_json;
  char *route_id;
} Request;

static void
request_clear (Request *request)
{
  g_array_unref (request->ids);
  g_clear_pointer (&request->stores, g_ptr_array_unref);
  g_free (request->route_id);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Request, request_clear)

static int
compare_ids (gconstpointer left, gconstpointer right)
{
  return (*(const gint64 *) left > *(const gint64 *) right) - (*(const gint64 *) left < *(const gint64 *) right);
}

static gboolean
contains_id (GArray *ids, gint64 id)
{
  return g_array_binary_search (ids, &id, compare_ids, NULL);
}

/* A store that was not found through route files has a scope with no paths. */
static gboolean
includes_every_application (Request *request, DroverLazyStore *store)
{
  return request->includes_other_files
         || *drover_store_scope_get_application (drover_lazy_store_get_scope (store)) == '\0';
}

/* Returns the messages of @store that the ids and options select, without their content. */
static GPtrArray *
select_messages (Request *request, DroverLazyStore *store, GError **error)
{
  g_autoptr (GPtrArray) selected = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_stored_message_unref);
  g_autofree char *tested_application = NULL;
  gboolean is_in_scope = TRUE;
  guint64 out_of_scope_count = 0;

  for (gint64 last_id = 0, page_start = -1; last_id > page_start;)
    {
      g_autoptr (GPtrArray) page = drover_store_list (DROVER_STORE (store), last_id, PAGE_SIZE_IN_MESSAGES, error);

      if (page == NULL)
        return NULL;

      page_start = last_id;
      for (guint i = 0; i < page->len; i++)
        {
          DroverStoredMessage *message = page->pdata[i];
          const char *application = drover_stored_message_get_field (message, DROVER_STORED_FIELD_APPLICATION);
          const char *route_id = drover_stored_message_get_field (message, DROVER_STORED_FIELD_ROUTE_ID);

          last_id = drover_stored_message_get_id (message);
          if (!includes_every_application (request, store) && g_strcmp0 (application, tested_application) != 0)
            {
              g_free (tested_application);
              tested_application = g_strdup (application);
              is_in_scope =
                  application != NULL && drover_store_scope_includes (drover_lazy_store_get_scope (store), application);
            }

          out_of_scope_count += !is_in_scope;
          if (is_in_scope && (request->ids->len == 0 || contains_id (request->ids, last_id))
              && (request->route_id == NULL || g_strcmp0 (route_id, request->route_id) == 0))
            g_ptr_array_add (selected, drover_stored_message_ref (message));
        }
    }

  if (out_of_scope_count > 0)
    print_error (EXIT_CLEAN,
                 "%s: ignoring %" G_GUINT64_FORMAT " stored by other route files; see --include-other-files",
                 g_get_prgname (), out_of_scope_count);
  return g_steal_pointer (&selected);
}

/* One unusable store does not hide the others. */
static ExitStatus
list_messages (Request *request)
{
  g_autoptr (GPtrArray) descriptions = g_ptr_array_new_with_free_func ((GDestroyNotify) g_variant_unref);
  gboolean shows_files = FALSE;
  ExitStatus status = EXIT_CLEAN;

  for (guint i = 0; i < request->stores->len; i++)
    {
      DroverLazyStore *store = request->stores->pdata[i];
      g_autoptr (GError) error = NULL;
      g_autoptr (GPtrArray) messages = select_messages (request, store, &error);

      if (messages == NULL)
        status = print_gerror (error);
      for (guint j = 0; messages != NULL && j < messages->len; j++)
        g_ptr_array_add (descriptions, describe_stored_message (store, messages->pdata[j]));
      shows_files |= includes_every_application (request, store);
    }

  print_stored_messages (descriptions, shows_files, request->as_json);
  return status;
}

static GArray *
list_ids (GPtrArray *messages, gboolean includes_claimed)
{
  GArray *ids = g_array_new (FALSE, FALSE, sizeof (gint64));

  for (guint i = 0; i < messages->len; i++)
    {
      gint64 id = drover_stored_message_get_id (messages->pdata[i]);

      if (includes_claimed || drover_stored_message_get_state (messages->pdata[i]) != DROVER_STORED_STATE_CLAIMED)
        g_array_append_val (ids, id);
    }

  return ids;
}

/* Returns the ids to act on, which must all be in one store. @store stays NULL if there are none. */
static GArray *
select_ids (Request *request, DroverLazyStore **store, GError **error)
{
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (gint64));

  for (guint i = 0; i < request->stores->len; i++)
    {
      g_autoptr (GPtrArray) messages = select_messages (request, request->stores->pdata[i], error);

      if (messages == NULL)
        return NULL;
      if (messages->len == 0)
        continue;

      if (*store != NULL)
        {
          g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                       "the stores in %s and %s both match; name the route files or one state directory",
                       drover_lazy_store_get_directory (*store),
                       drover_lazy_store_get_directory (request->stores->pdata[i]));
          return NULL;
        }

      *store = request->stores->pdata[i];
      g_array_unref (ids);
      ids = list_ids (messages, !request->selects_all);
      if (ids->len < messages->len)
        print_error (EXIT_CLEAN, "%s: skipping %u that a running instance has claimed", g_get_prgname (),
                     messages->len - ids->len);
    }

  for (guint i = 0; i < request->ids->len; i++)
    if (!contains_id (ids, g_array_index (request->ids, gint64, i)))
      {
        g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "no stored message has the id %" G_GINT64_FORMAT,
                     g_array_index (request->ids, gint64, i));
        return NULL;
      }

  return g_steal_pointer (&ids);
}

static ExitStatus
show_message (Request *request)
{
  g_autoptr (GError) error = NULL;
  DroverLazyStore *store = NULL;
  g_autoptr (GArray) ids = select_ids (request, &store, &error);
  g_autoptr (DroverStoredMessage) message =
      ids != NULL ? drover_store_read (DROVER_STORE (store), g_array_index (ids, gint64, 0), &error) : NULL;

  if (message == NULL
      || !(request->shows_body ? print_stored_body (message, &error)
                               : print_stored_message (store, message, request->as_json, &error)))
    return print_gerror (error);

  return EXIT_CLEAN;
}

static gboolean
is_same_file (const char *left, const char *right)
{
  GStatBuf left_status, right_status;

  return g_stat (left, &left_status) == 0 && g_stat (right, &right_status) == 0
         && left_status.st_dev == right_status.st_dev && left_status.st_ino == right_status.st_ino;
}

/* Asks the running instances that have restorable messages in @store to restore them. Returns how many accepted. */
static guint
notify_instances (DroverLazyStore *store)
{
  g_autoptr (GPtrArray) instances = instances_list ();
  guint count = 0;

  for (guint i = 0; i < instances->len; i++)
    {
      Instance *instance = instances->pdata[i];
      g_autoptr (GVariant) reply = NULL;

      if (instance_connect (instance, NULL) && values_get_number (instance->context, "Restorable") > 0
          && is_same_file (values_get_text (instance->context, "StateDirectory"),
                           drover_lazy_store_get_directory (store)))
        reply = instance_call (instance, CONTEXT_PATH, CONTEXT_INTERFACE, "RestoreMessages", NULL, NULL);
      count += reply != NULL;
    }

  return count;
}

static ExitStatus
replay_messages (Request *request)
{
  g_autoptr (GError) error = NULL;
  DroverLazyStore *store = NULL;
  g_autoptr (GArray) ids = select_ids (request, &store, &error);

  if (ids == NULL
      || (store != NULL
          && !drover_store_release (DROVER_STORE (store), (gint64 *) ids->data, ids->len,
                                    DROVER_STORED_STATE_RESTORABLE, NULL, &error)))
    return print_gerror (error);

  guint notified_count = ids->len > 0 ? notify_instances (store) : 0;

  if (request->as_json)
    print_json (g_variant_new_parsed ("{'Replayed': <%u>, 'NotifiedInstances': <%u>}", ids->len, notified_count));
  else
    printf ("%u message%s will be restored %s\n", ids->len, ids->len == 1 ? "" : "s",
            notified_count > 0 ? "by a running instance" : "at the next start");
  return EXIT_CLEAN;
}

static ExitStatus
remove_messages (Request *request)
{
  g_autoptr (GError) error = NULL;
  DroverLazyStore *store = NULL;
  g_autoptr (GArray) ids = select_ids (request, &store, &error);

  if (ids == NULL
      || (store != NULL && !drover_store_remove (DROVER_STORE (store), (gint64 *) ids->data, ids->len, &error)))
    return print_gerror (error);

  if (request->as_json)
    print_json (g_variant_new_parsed ("{'Removed': <%u>}", ids->len));
  else
    printf ("Removed %u message%s\n", ids->len, ids->len == 1 ? "" : "s");
  return EXIT_CLEAN;
}

static const struct
{
  const char *name;
  ExitStatus (*run) (Request *request);
} verbs[] = {
  { "list", list_messages },
  { "show", show_message },
  { "replay", replay_messages },
  { "remove", remove_messages },
};

/* Adds the operands that are numbers to request->ids, and returns the others. */
static char **
split_operands (Request *request, char **operands)
{
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();
  gint64 id;

  for (; *operands != NULL; operands++)
    if (g_ascii_string_to_signed (*operands, 10, 0, G_MAXINT64, &id, NULL))
      g_array_append_val (request->ids, id);
    else
      g_strv_builder_add (paths, *operands);

  g_array_sort (request->ids, compare_ids);
  return g_strv_builder_end (paths);
}

/* Returns what is wrong with the combination of arguments, or NULL. */
static const char *
find_usage_error (Request *request, const char *verb)
{
  gboolean is_show = g_str_equal (verb, "show");

  if (is_show && request->ids->len != 1)
    return "expected the id of one message";
  if (request->shows_body && (!is_show || request->as_json))
    return "--body applies only to show, without --json";
  if (request->selects_all && request->ids->len > 0)
    return "expected either ids or --all, not both";
  if (!g_str_equal (verb, "list") && !request->selects_all && request->ids->len == 0)
    return "expected the ids of messages, or --all";
  return NULL;
}

ExitStatus
command_store (int argc, char **argv)
{
  g_auto (Request) request = { g_array_new (FALSE, FALSE, sizeof (gint64)) };
  const GOptionEntry entries[] = {
    { "all", 0, 0, G_OPTION_ARG_NONE, &request.selects_all, "Replays or removes every message that is not claimed" },
    { "route", 0, 0, G_OPTION_ARG_STRING, &request.route_id, "Selects only the messages of this route", "ID" },
    { "include-other-files", 0, 0, G_OPTION_ARG_NONE, &request.includes_other_files,
      "Also selects the messages of other route files; replay assigns them to these" },
    { "body", 0, 0, G_OPTION_ARG_NONE, &request.shows_body, "Makes show write only the body, unchanged" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &request.as_json, "Writes JSON" },
    G_OPTION_ENTRY_NULL,
  };
  const char *names[G_N_ELEMENTS (verbs) + 1] = { NULL };
  g_auto (Arguments) arguments = { NULL };
  g_autoptr (GError) error = NULL;
  gsize index = 0;

  if (!arguments_parse (&arguments, argc, argv, "list|show|replay|remove [ID…] [FILE|DIR…]",
                        "Lists, shows, replays or removes stored messages. FILE|DIR… are the route files as given to "
                        "drover run,\nor one state directory. Without them, it uses all of this user's default stores.",
                        entries))
    return EXIT_BAD_INPUT;
  if (arguments.operands == NULL)
    return print_error (EXIT_BAD_INPUT, "drover store: expected list, show, replay or remove; see --help");

  while (index < G_N_ELEMENTS (verbs) && !g_str_equal (arguments.operands[0], names[index] = verbs[index].name))
    index++;
  if (index == G_N_ELEMENTS (verbs))
    {
      g_autofree char *message = drover_describe_unknown ("verb", arguments.operands[0], names);

      return print_error (EXIT_BAD_INPUT, "drover store: %s", message);
    }

  g_auto (GStrv) paths = split_operands (&request, arguments.operands + 1);
  const char *usage_error = find_usage_error (&request, verbs[index].name);

  if (usage_error != NULL)
    return print_error (EXIT_BAD_INPUT, "drover store %s: %s", verbs[index].name, usage_error);

  request.stores = locate_stores ((const char *const *) paths, (const char *const *) arguments.options->pdata, &error);
  return request.stores != NULL ? verbs[index].run (&request) : print_gerror (error);
}
