/* Tests that the ids generated for an exchange stay unique across fork (). */

#include "test-support.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static char *
evaluate_to_text (DroverExpression *expression)
{
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (DroverValue) value = NULL;

  g_assert_true (drover_expression_evaluate (expression, exchange, &value, NULL));
  return g_strdup (drover_value_get_text (value));
}

static void
test_unique_after_fork (gconstpointer expression_text)
{
  g_autoptr (DroverExpression) expression = drover_expression_new_simple (expression_text, NULL);
  g_autoptr (GHashTable) ids = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  g_hash_table_add (ids, evaluate_to_text (expression));
  for (int i = 0; i < 2; i++)
    {
      char child_id[64] = "";
      int pipe_fds[2];

      g_assert_no_errno (pipe (pipe_fds));

      pid_t child = fork ();

      if (child == 0)
        _exit (dprintf (pipe_fds[1], "%s", evaluate_to_text (expression)) < 0);
      close (pipe_fds[1]);
      g_assert_cmpint (read (pipe_fds[0], child_id, sizeof child_id - 1), >, 0);
      close (pipe_fds[0]);
      g_assert_cmpint (waitpid (child, NULL, 0), ==, child);
      g_assert_true (g_hash_table_add (ids, g_strdup (child_id)));
    }

  g_assert_true (g_hash_table_add (ids, evaluate_to_text (expression)));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/exchange/id-is-unique-after-fork", "${exchangeId}", test_unique_after_fork);
  g_test_add_data_func ("/exchange/uuid-is-unique-after-fork", "${uuid}", test_unique_after_fork);
  return g_test_run ();
}
