/* Measures the overhead of calls between Drover and Vala, which compiles to the same calls as C. */

int completed_count;

delegate Drover.Value CopyBodyFunc (Drover.Value body) throws Error;

void add_route (Drover.Context context, string uri, owned CopyBodyFunc copy_body) throws Error {
    context.add_route (new Drover.RouteBuilder (uri).open ("loop", "${header.count}").process (new Drover.Processor (exchange => {
        exchange.set_body (copy_body (exchange.get_body ()));
        return ++completed_count > 0;
    })).close ());
}

void send_message (Drover.Context context, string uri, size_t size, int count) throws Error {
    var exchange = new Drover.Exchange ();

    exchange.set_body (new Drover.Value.text (string.nfill (size, 'x'), -1));
    exchange.set_header ("count", new Drover.Value.integer (count));
    context.send (uri, exchange, null, ROUTED).wait (-1);
}

void run_workload (Drover.Context context, Drover.Executor pool, string workload, int count) throws Error {
    if (workload == "task") {
        for (int i = 0; i < count; i++)
            pool.attempt (ANYWHERE, () => ++completed_count > 0).wait (-1);
    } else if (workload == "send") {
        for (int i = 0; i < count; i++)
            send_message (context, "direct:text", 100, 1);
    } else {
        send_message (context, workload == "bytes" ? "direct:bytes" : "direct:text",
                      workload == "step" ? 100 : 1000000, count);
    }
}

int main () {
    try {
        var context = new Drover.Context ();
        var pool = context.get_executor_manager ().create_fixed_pool ("bench", 2);
        string line;

        add_route (context, "direct:text", body => new Drover.Value.text (body.get_text (), -1));
        add_route (context, "direct:bytes", body => new Drover.Value.bytes (new Bytes (body.read ())));
        context.start ();
        print ("Vala\n");
        while ((line = stdin.read_line ()) != null) {
            var words = line.split (" ");
            int64 start = get_monotonic_time ();

            completed_count = 0;
            run_workload (context, pool, words[0], int.parse (words[1]));
            print ("%d %f\n", completed_count, (get_monotonic_time () - start) * 1000.0 / int.parse (words[1]));
        }
        return context.stop () ? 0 : 1;
    } catch (Error error) {
        printerr ("%s\n", error.message);
        return 1;
    }
}
