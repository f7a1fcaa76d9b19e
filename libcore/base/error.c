/* The error domain, and helpers that build error messages. */

#include <drover/base/drover-error.h>
#include <string.h>

/* Names are truncated to this length for comparison, which bounds the cost on bad input. No valid name is longer. */
constexpr int MAX_COMPARED_LENGTH = 80;
constexpr guint MAX_LISTED_NAMES = 12;

/**
 * drover_error_quark:
 *
 * Thread-safe.
 *
 * Returns: the quark of the %DROVER_ERROR domain
 *
 * Since: 0.1
 */
GQuark
drover_error_quark (void)
{
  return g_quark_from_static_string ("drover-error-quark");
}

/* Returns the case-insensitive edit distance of @left and @right. Transposing adjacent characters is one edit. */
static guint
compute_edit_distance (const char *left, const char *right)
{
  guint8 cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1] = { { 0 } };
  gsize left_length = strnlen (left, MAX_COMPARED_LENGTH);
  gsize right_length = strnlen (right, MAX_COMPARED_LENGTH);

  for (gsize i = 0; i <= left_length; i++)
    for (gsize j = 0; j <= right_length; j++)
      {
        if (i == 0 || j == 0)
          {
            cost[i][j] = i + j;
            continue;
          }

        gboolean differs = g_ascii_tolower (left[i - 1]) != g_ascii_tolower (right[j - 1]);

        cost[i][j] = MIN (cost[i - 1][j - 1] + differs, MIN (cost[i - 1][j], cost[i][j - 1]) + 1);
        if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
          cost[i][j] = MIN (cost[i][j], cost[i - 2][j - 2] + 1);
      }

  return cost[left_length][right_length];
}

/**
 * drover_describe_unknown:
 * @kind: the kind of object that @name should identify, such as "step"
 * @name: the name that was not found
 * @valid_names: (array zero-terminated=1): the valid names
 *
 * Formats the error message for an unknown name. The message suggests the most similar of @valid_names, and lists
 * all of them if there are at most 12. Thread-safe.
 *
 * Returns: (transfer full): the message
 *
 * Since: 0.1
 */
char *
drover_describe_unknown (const char *kind, const char *name, const char *const *valid_names)
{
  GString *message = g_string_new (NULL);
  const char *nearest = NULL;
  guint min_distance = G_MAXUINT;
  guint name_count = 0;

  for (; valid_names[name_count] != NULL; name_count++)
    {
      guint distance = compute_edit_distance (name, valid_names[name_count]);

      if (distance < min_distance)
        {
          min_distance = distance;
          nearest = valid_names[name_count];
        }
    }

  gboolean is_similar = min_distance <= MAX (2, strlen (name) / 3);

  g_string_printf (message, "unknown %s \"%s\"", kind, name);
  if (nearest != NULL && is_similar)
    g_string_append_printf (message, "; did you mean \"%s\"?", nearest);
  else if (name_count > MAX_LISTED_NAMES)
    g_string_append_printf (message, "; the nearest is \"%s\"", nearest);

  if (name_count == 0)
    g_string_append (message, " (there are none)");
  else if (name_count <= MAX_LISTED_NAMES)
    {
      g_autofree char *joined_names = g_strjoinv (", ", (char **) valid_names);

      g_string_append_printf (message, " (available: %s)", joined_names);
    }

  return g_string_free (message, FALSE);
}

/**
 * drover_ensure_error: (skip)
 * @succeeded: the return value of a virtual method or callback
 * @error: the error location that was passed to it
 * @callee_name: identifies the method or callback in the message
 *
 * Sets @error if @succeeded is %FALSE and @error is still unset. A method implemented in another language can fail
 * without setting an error, for example by raising a Python exception. Thread-safe.
 *
 * Returns: @succeeded
 *
 * Since: 0.1
 */
gboolean
drover_ensure_error (gboolean succeeded, GError **error, const char *callee_name)
{
  if (!succeeded && error != NULL && *error == NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_FAILED, "%s failed and gave no reason", callee_name);

  return succeeded;
}
