/* The test scenario that is implemented in every language. test_bindings.py checks its output. */

const int64 TEST_TIMEOUT = 60000000;

Drover.Context context;
Drover.Future shutdown_started;
Drover.Exchange retained;
int sum;
int drained_count;

/* A service whose pending work starts to drain only when the shutdown begins. */
class BacklogService : Object, Drover.Service, Drover.ShutdownAware {
    uint pending = 3;

    public uint get_pending () {
        return pending;
    }

    public override void prepare (Drover.Shutdown shutdown) {
        Idle.add (() => {
            if (--pending == 0) {
                notify_drained ();
            }
            return pending > 0;
        });
    }

    public override bool stop () {
        print ("service stopped with %u pending\n", pending);
        return true;
    }
}

class Strategy : Object, Drover.ShutdownStrategy {
    public void shut_down (Drover.Shutdown shutdown) {
        print ("custom strategy\n");
        shutdown_started.reject (new IOError.CLOSED ("shutting down"));
        shutdown.conclude ();
    }
}

bool uppercase_body (Drover.Exchange exchange) throws Error {
    string text = exchange.get_body ().get_text ();

    if (text == "throw") {
        throw new IOError.FAILED ("deliberate failure");
    }
    if (text == "fail") {
        exchange.fail ("refused");
    }
    exchange.set_body (new Drover.Value.text (text.up (), -1));
    if (retained == null) {
        retained = exchange.copy ();
    }
    return true;
}

string send_text (string text) {
    var exchange = new Drover.Exchange ();

    exchange.set_body (new Drover.Value.text (text, -1));
    try {
        context.send ("direct:in", exchange, null, ROUTED).wait (TEST_TIMEOUT);
    } catch (Error error) {
        return error.message == "refused" ? "refused" : "failed";
    }
    return exchange.get_body ().get_text ();
}

void run_tasks (Drover.Executor pool) throws Error {
    Drover.Future[] futures = {};

    for (int i = 1; i <= 10; i++) {
        int number = i;

        futures += pool.attempt (ANYWHERE, () => AtomicInt.add (ref sum, number * number) >= 0);
    }
    Drover.Future.wait_all (futures, TEST_TIMEOUT);
    print ("sum %d\n", sum);

    try {
        pool.submit (() => { throw new IOError.FAILED ("deliberate failure"); }).wait (TEST_TIMEOUT);
        print ("task completed\n");
    } catch (IOError.FAILED error) {
        print ("task failed\n");
    }
}

async void await_square (Drover.Executor pool, MainLoop loop) {
    try {
        var future = pool.submit (() => { return (7 * 7).to_pointer (); });

        yield future.wait_async (TEST_TIMEOUT, null);
        print ("future %d\n", int.from_pointer (future.get_result ()));
    } catch (Error error) {
        print ("future %s\n", error.message);
    }
    loop.quit ();
}

void wait_for_shutdown () {
    try {
        shutdown_started.wait (TEST_TIMEOUT);
    } catch (Error error) {
        AtomicInt.add (ref drained_count, (int) (error is IOError.CLOSED));
    }
}

void run_scenario () throws Error {
    context = new Drover.Context ();
    shutdown_started = new Drover.Future.promise ();
    context.get_executor_manager ().register_factory ("custom", new StackFactory ());
    context.load_file ("scenario.properties");
    context.add_service (new BacklogService ());
    context.set_shutdown_strategy (new Strategy ());
    context.add_route (new Drover.RouteBuilder ("direct:in")
        .step ("threads", null)
        .process (new Drover.Processor (uppercase_body))
        .step ("setBody", "${body}!"));
    context.start ();

    var pool = context.get_executor_manager ().create_pool ("work", "work");
    var loop = new MainLoop ();

    print ("factory %s\n", pool.get_factory_name ());
    run_tasks (pool);
    await_square.begin (pool, loop);
    loop.run ();
    print ("route %s %s %s %s\n", send_text ("hello"), send_text ("throw"), send_text ("fail"), send_text ("again"));
    print ("retained %s\n", retained.get_body ().get_text ());
    for (int i = 0; i < 5; i++) {
        pool.execute (wait_for_shutdown);
    }
    context.stop ();
    print ("drained %d\n", drained_count);
}

int main () {
    try {
        run_scenario ();
        return 0;
    } catch (Error error) {
        printerr ("%s\n", error.message);
        return 1;
    }
}
