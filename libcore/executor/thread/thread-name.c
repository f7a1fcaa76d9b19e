/* Builds thread names: the full name from thread-name-pattern, and the short one that the kernel shows. */

#include "thread-private.h"

/* The limit of PR_SET_NAME, without the terminating NUL. */
constexpr gsize MAX_KERNEL_NAME_BYTES = 15;

typedef enum
{
  PLACEHOLDER_CAMEL_ID,
  PLACEHOLDER_COUNTER,
  PLACEHOLDER_NAME,
  PLACEHOLDER_LONG_NAME,
  PLACEHOLDER_NONE,
} Placeholder;

static const char *const placeholders[] = { "#camelId#", "#counter#", "#name#", "#longName#", NULL };

static Placeholder
match_placeholder (const char *text)
{
  for (Placeholder placeholder = 0; *text == '#' && placeholder < PLACEHOLDER_NONE; placeholder++)
    if (g_str_has_prefix (text, placeholders[placeholder]))
      return placeholder;

  return PLACEHOLDER_NONE;
}

gboolean
drover_check_thread_name_pattern (const char *pattern, GError **error)
{
  g_return_val_if_fail (pattern != NULL, FALSE);

  for (const char *cursor = strchr (pattern, '#'); cursor != NULL; cursor = strchr (cursor, '#'))
    {
      Placeholder placeholder = match_placeholder (cursor);
      const char *end = cursor + 1;

      while (g_ascii_isalnum (*end) || *end == '_')
        end++;

      if (placeholder == PLACEHOLDER_NONE && end > cursor + 1 && *end == '#'
          && match_placeholder (end) == PLACEHOLDER_NONE)
        {
          g_autofree char *unknown_name = g_strndup (cursor, end + 1 - cursor);
          g_autofree char *message = drover_describe_unknown ("thread name placeholder", unknown_name, placeholders);

          g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, message);
          return FALSE;
        }

      cursor = placeholder != PLACEHOLDER_NONE ? end + 1 : end;
    }

  return TRUE;
}

/* Substitutes in one pass, so that a placeholder inside @name is not expanded. */
static char *
format_name (const DroverThreadGroup *group, const char *name, guint64 number)
{
  GString *text = g_string_sized_new (64);

  for (const char *cursor = group->name_pattern; *cursor != '\0';)
    {
      Placeholder placeholder = match_placeholder (cursor);

      if (placeholder == PLACEHOLDER_CAMEL_ID)
        g_string_append (text, group->context_name);
      else if (placeholder == PLACEHOLDER_COUNTER)
        g_string_append_printf (text, "%" G_GUINT64_FORMAT, number);
      else if (placeholder == PLACEHOLDER_NAME)
        g_string_append_len (text, name, strcspn (name, "?"));
      else if (placeholder == PLACEHOLDER_LONG_NAME)
        g_string_append (text, name);
      else
        g_string_append_c (text, *cursor);

      /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): every value but PLACEHOLDER_NONE is an index */
      cursor += placeholder != PLACEHOLDER_NONE ? strlen (placeholders[placeholder]) : 1;
    }

  return g_string_free (text, FALSE);
}

guint64
drover_allocate_thread_number (void)
{
  static _Atomic guint64 last_number;

  return add_relaxed (&last_number, 1) + 1;
}

char *
drover_format_kernel_thread_name (const char *pool_name, guint64 number)
{
  g_autofree char *suffix = g_strdup_printf ("#%" G_GUINT64_FORMAT, number % G_GUINT64_CONSTANT (10000000000));
  const char *scheme_end = strstr (pool_name, "://");
  size_t max_length = MAX_KERNEL_NAME_BYTES - strlen (suffix);
  const char *end;

  /* If the name is a URI that does not fit, drop the scheme: the rest identifies the endpoint better. */
  if (strcspn (pool_name, "?") > max_length && scheme_end != NULL && scheme_end < pool_name + strcspn (pool_name, "?"))
    pool_name = scheme_end + strlen ("://");

  g_utf8_validate_len (pool_name, MIN (strcspn (pool_name, "?"), max_length), &end);
  return g_strdup_printf ("%.*s%s", (int) (end - pool_name), pool_name, suffix);
}

void
drover_thread_clear_name (DroverThread *self)
{
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->name_label, g_free);
}

/**
 * drover_thread_get_name:
 *
 * Gets the name of the calling thread. A pool's thread is named by #DroverExecutorManager:thread-name-pattern, and any
 * other thread has its kernel name.
 *
 * Returns: (transfer none): the name, valid until the running task ends or sets another label
 *
 * Since: 0.1
 */
const char *
drover_thread_get_name (void)
{
  DroverThread *self = drover_thread_get_current ();

  if (self->name != NULL && (self->group == NULL || g_strcmp0 (self->label, self->name_label) == 0))
    return self->name;

  drover_thread_clear_name (self);
  if (self->group == NULL)
    return self->name = drover_dup_kernel_thread_name ();

  if (self->number == 0)
    self->number = drover_allocate_thread_number ();

  self->name_label = g_strdup (self->label);
  return self->name = format_name (self->group, self->label != NULL ? self->label : self->group->name, self->number);
}

/**
 * drover_thread_set_label: (skip)
 * @label: (nullable): what the thread is working on, with any secrets masked. It is borrowed until the running task
 *   ends or another label is set.
 *
 * Replaces the pool's name with @label in the calling thread's name, until the running task ends.
 *
 * Since: 0.1
 */
void
drover_thread_set_label (const char *label)
{
  drover_thread_get_current ()->label = label;
}

/**
 * drover_thread_get_label:
 *
 * Gets the label set by drover_thread_set_label(). It is async-signal-safe.
 *
 * Returns: (nullable) (transfer none): the calling thread's label
 *
 * Since: 0.1
 */
const char *
drover_thread_get_label (void)
{
  return drover_current_thread != NULL ? drover_current_thread->label : NULL;
}
