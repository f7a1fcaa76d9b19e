/* Tests the helpers that build error messages. */

#include "test-support.h"

static void
assert_description (const char *name, const char *const *valid_names, const char *expected)
{
  g_autofree char *message = drover_describe_unknown ("step", name, valid_names);

  g_assert_cmpstr (message, ==, expected);
}

static void
test_suggests_nearest_name (void)
{
  const char *few_names[] = { "log", "setBody", "to", NULL };
  const char *many_names[] = { "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "multicast", NULL };
  const char *no_names[] = { NULL };

  assert_description ("setBdoy", few_names,
                      "unknown step \"setBdoy\"; did you mean \"setBody\"? (available: log, setBody, to)");
  assert_description ("aggregate", few_names, "unknown step \"aggregate\" (available: log, setBody, to)");
  assert_description ("MULTICASTS", many_names, "unknown step \"MULTICASTS\"; did you mean \"multicast\"?");
  assert_description ("broadcast", many_names, "unknown step \"broadcast\"; the nearest is \"multicast\"");
  assert_description ("x", no_names, "unknown step \"x\" (there are none)");
}

static void
test_ensure_error (void)
{
  g_autoptr (GError) error = NULL;

  g_assert_true (drover_ensure_error (TRUE, &error, "start"));
  g_assert_no_error (error);
  g_assert_false (drover_ensure_error (FALSE, &error, "start"));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_FAILED);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/error/suggests-nearest-name", test_suggests_nearest_name);
  g_test_add_func ("/error/ensure-error-sets-missing-error", test_ensure_error);
  return g_test_run ();
}
