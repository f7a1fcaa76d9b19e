/* A consumer, two producers and an aggregation strategy in Vala. test_bindings.py checks the output. */

AsyncQueue<string> events;

void set_text (Drover.Exchange exchange, string text) {
    exchange.set_body (new Drover.Value.text (text, -1));
}

class Counter : Drover.Component {
    public int last_number { get; set; default = 1; }
    int number;

    public override Drover.Exchange? fetch () {
        if (number == last_number) {
            return null;
        }

        var exchange = new Drover.Exchange ();

        set_text (exchange, (++number).to_string ());
        return exchange;
    }

    public override void acknowledge (Drover.Exchange exchange, Error? failure) {
        events.push ("%s %s".printf (exchange.get_body ().get_text (), failure != null ? failure.message : "acknowledged"));
    }
}

class Append : Drover.Component {
    public override bool send (Drover.Exchange exchange, Cancellable? cancellable) throws Error {
        if (exchange.get_body ().get_text () == "2") {
            throw new IOError.FAILED ("refused");
        }
        set_text (exchange, exchange.get_body ().get_text () + path);
        return true;
    }
}

class Deferred : Drover.Component {
    public override Drover.Future begin_send (Drover.Exchange exchange, Cancellable? cancellable) {
        var promise = new Drover.Future.promise ();

        new Thread<void> ("reply", () => {
            set_text (exchange, "<%s>".printf (exchange.get_body ().get_text ()));
            promise.resolve_value (true);
        });
        return promise;
    }
}

class Join : Drover.AggregationStrategy {
    public override Drover.Exchange aggregate (Drover.Exchange? old_exchange, Drover.Exchange new_exchange) {
        if (old_exchange != null) {
            set_text (new_exchange, old_exchange.get_body ().get_text () + new_exchange.get_body ().get_text ());
        }
        return new_exchange;
    }
}

bool record_result (Drover.Exchange exchange) throws Error {
    events.push ("result " + exchange.get_body ().get_text ());
    return true;
}

int main () {
    var context = new Drover.Context ();

    events = new AsyncQueue<string> ();
    try {
        Drover.Plugin.register_type (COMPONENT, "counter", "Emits numbers", typeof (Counter));
        Drover.Plugin.register_type (COMPONENT, "append", "Appends its path", typeof (Append));
        Drover.Plugin.register_type (COMPONENT, "deferred", "Replies from a thread", typeof (Deferred));
        context.register ("join", new Join ());
        context.add_route (new Drover.RouteBuilder ("counter:a?lastNumber=3")
            .step ("to", "append:!")
            .step ("to", "deferred:a")
            .open ("aggregate", null)
            .option ("correlationExpression/constant", "key")
            .option ("aggregationStrategy", "join")
            .option ("completionSize", "2")
            .process (new Drover.Processor (record_result))
            .close ());
        context.start ();
        for (int i = 0; i < 4; i++) {
            print ("%s\n", events.pop ());
        }
        context.stop ();
        return 0;
    } catch (Error error) {
        printerr ("%s\n", error.message);
        return 1;
    }
}
