/* Tests the pairing heap that stores a carrier's timers. */

#include "pairing-heap.h"

constexpr int TIMER_COUNT = 200;

/* Adds and removes timers at random, with runs of increasing deadlines, and compares the root with a linear search. */
static void
test_matches_linear_search (void)
{
  Timer timers[TIMER_COUNT] = { 0 };
  TimerHeap heap = { 0 };
  gint64 increasing_deadline = 0;

  for (int step = 0; step < 50000; step++)
    {
      Timer *timer = &timers[g_test_rand_int_range (0, TIMER_COUNT)];
      gint64 earliest = G_MAXINT64;

      if (timer->link == NULL)
        timer_heap_add (&heap, timer,
                        g_test_rand_bit () ? ++increasing_deadline
                                           : increasing_deadline + g_test_rand_int_range (-300, 300));
      else
        timer_heap_remove (&heap, g_test_rand_bit () ? timer : heap.earliest);

      for (int i = 0; i < TIMER_COUNT; i++)
        if (timers[i].link != NULL)
          earliest = MIN (earliest, timers[i].deadline);
      g_assert_cmpint (heap.earliest != NULL ? heap.earliest->deadline : G_MAXINT64, ==, earliest);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/timer-heap/matches-a-linear-search", test_matches_linear_search);
  return g_test_run ();
}
