/* Reads a task count from each input line and runs that many tasks. test_bindings.py measures the RSS between lines. */

int run_round (Drover.Context context, Drover.Executor pool, int task_count) throws Error {
    int run_count = 0;

    for (int i = 0; i < task_count / 100; i++) {
        Drover.Future[] futures = {};

        for (int j = 0; j < 100; j++) {
            int increment = 1; /* captured, so that each task allocates a closure */

            futures += pool.attempt (ANYWHERE, () => AtomicInt.add (ref run_count, increment) >= 0);
        }
        Drover.Future.wait_all (futures, -1);
        context.send ("direct:in", new Drover.Exchange (), null, ROUTED).wait (-1);
    }
    return run_count;
}

int main () {
    try {
        var context = new Drover.Context ();
        var pool = context.get_executor_manager ().create_fixed_pool ("workload", 2);
        string line;

        context.add_route (new Drover.RouteBuilder ("direct:in").process (new Drover.Processor (() => true)));
        context.start ();
        while ((line = stdin.read_line ()) != null) {
            stdout.printf ("%d\n", run_round (context, pool, int.parse (line)));
            stdout.flush ();
        }
        return context.stop () ? 0 : 1;
    } catch (Error error) {
        printerr ("%s\n", error.message);
        return 1;
    }
}
