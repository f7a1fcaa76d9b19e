/* Tests the copy-on-write headers of exchanges. Random operations follow GTest's --seed. */

#include "test-support.h"

constexpr int COPY_COUNT = 4;
constexpr int NAME_COUNT = 48;

/* Applies random copies, removals and assignments to several exchanges, and compares them with independent arrays. */
static void
test_copies_are_independent (void)
{
  DroverExchange *copies[COPY_COUNT];
  gint64 expected[COPY_COUNT][NAME_COUNT] = { { 0 } };
  char names[NAME_COUNT][8];

  for (int i = 0; i < NAME_COUNT; i++)
    g_snprintf (names[i], sizeof names[i], "h%d", i);
  for (int i = 0; i < COPY_COUNT; i++)
    copies[i] = drover_exchange_new ();

  for (gint64 iteration = 1; iteration <= (gint64) get_test_size (10000, 500000); iteration++)
    {
      int target = g_test_rand_int_range (0, COPY_COUNT);
      int source = (target + g_test_rand_int_range (1, COPY_COUNT)) % COPY_COUNT;
      int name_index = g_test_rand_int_range (0, NAME_COUNT);
      int operation = g_test_rand_int_range (0, 20);

      if (operation == 0)
        {
          drover_exchange_unref (copies[target]);
          copies[target] = drover_exchange_copy (copies[source]);
          memcpy (expected[target], expected[source], sizeof expected[target]);
        }
      else
        {
          expected[target][name_index] = operation < 5 ? 0 : iteration;
          drover_exchange_set_header (copies[target], names[name_index],
                                      operation < 5 ? NULL : drover_value_new_integer (iteration));
        }

      for (int i = 0; i < NAME_COUNT; i++)
        {
          gint64 number = 0;

          drover_value_get_integer (drover_exchange_get_header (copies[source], names[i]), &number);
          g_assert_cmpint (number, ==, expected[source][i]);
        }
    }

  for (int i = 0; i < COPY_COUNT; i++)
    drover_exchange_unref (copies[i]);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/header-map/copies-are-independent", test_copies_are_independent);
  return g_test_run ();
}
