/* Runs each parser on its seeds, which include inputs found by fuzzing, and on random mutations of them. */

#include "targets.h"
#include "test-support.h"

/* Erases a random range of @text, or inserts a random substring of @other_seed. */
static void
mutate_text (GString *text, const char *other_seed)
{
  gssize offset = g_test_rand_int_range (0, (gint32) text->len + 1);
  gssize source_offset = g_test_rand_int_range (0, (gint32) strlen (other_seed) + 1);
  gssize length = g_test_rand_int_range (0, 8);

  if (g_test_rand_bit ())
    g_string_erase (text, offset, MIN (length, (gssize) text->len - offset));
  else
    g_string_insert_len (text, offset, other_seed + source_offset,
                         MIN (length, (gssize) strlen (other_seed + source_offset)));
}

static void
test_target (gconstpointer data)
{
  const FuzzTarget *target = data;
  g_autofree char *path = g_strconcat (SEEDS "/", target->name, ".txt", NULL);
  g_autofree char *content = NULL;

  g_assert_true (g_file_get_contents (path, &content, NULL, NULL));

  g_auto (GStrv) seeds = g_strsplit (g_strchomp (content), "\n", -1);

  for (char **seed = seeds; *seed != NULL; seed++)
    {
      g_autofree char *unescaped = g_strcompress (*seed);
      g_autoptr (GString) text = g_string_new (unescaped);

      for (guint iteration = 0; iteration < get_test_size (20, 400); iteration++)
        {
          target->parse (text->str);
          if (iteration % 4 == 3)
            g_string_assign (text, unescaped);
          mutate_text (text, seeds[g_test_rand_int_range (0, (gint32) g_strv_length (seeds))]);
        }
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (const FuzzTarget *target = fuzz_targets; target->name != NULL; target++)
    {
      g_autofree char *name = g_strconcat ("/fuzz/", target->name, "-parses-or-reports-error", NULL);

      g_test_add_data_func (name, target, test_target);
    }

  return g_test_run ();
}
