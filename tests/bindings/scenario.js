// The test scenario that is implemented in every language. test_bindings.py checks its output.

import Drover from 'gi://Drover?version=1.0';
import GLib from 'gi://GLib';
import GObject from 'gi://GObject';

const TEST_TIMEOUT = 60000000;

// A service whose pending work starts to drain only when the shutdown begins.
const BacklogService = GObject.registerClass({
    Implements: [Drover.Service, Drover.ShutdownAware],
}, class BacklogService extends GObject.Object {
    _init() {
        super._init();
        this.pending = 3;
    }

    vfunc_get_pending() {
        return this.pending;
    }

    vfunc_prepare() {
        GLib.idle_add(GLib.PRIORITY_DEFAULT, () => {
            if (--this.pending === 0)
                this.notify_drained();
            return this.pending > 0;
        });
    }

    vfunc_stop() {
        print(`service stopped with ${this.pending} pending`);
        return true;
    }
});

const Strategy = GObject.registerClass({
    Implements: [Drover.ShutdownStrategy],
}, class Strategy extends GObject.Object {
    vfunc_shut_down(shutdown) {
        print('custom strategy');
        shutdown.conclude();
    }
});

const context = new Drover.Context();
const retained = [];
let wrongThreadCount = 0, sum = 0, result = 0, drainedCount = 0;

function checkThread() {
    wrongThreadCount += GLib.MainContext.default().is_owner() ? 0 : 1;
}

function uppercaseBody(exchange) {
    const text = exchange.get_body().get_text();

    checkThread();
    if (text === 'throw')
        throw new Error('deliberate failure');
    if (text === 'fail')
        exchange.fail('refused');
    retained.push(exchange);
    exchange.set_body(Drover.Value.new_text(text.toUpperCase(), -1));
    return true;
}

function sendText(text) {
    const exchange = Drover.Exchange.new();

    exchange.set_body(Drover.Value.new_text(text, -1));
    try {
        context.send('direct:in', exchange, null, Drover.Until.ROUTED).wait(TEST_TIMEOUT, null);
    } catch (error) {
        return error.message === 'refused' ? 'refused' : 'failed';
    }
    return exchange.get_body().get_text();
}

context.load_file('scenario.properties');
context.add_service(new BacklogService());
context.set_shutdown_strategy(new Strategy());
context.add_route(Drover.RouteBuilder.new('direct:in')
    .step('threads', null)
    .process(Drover.Processor.new(uppercaseBody))
    .step('setBody', '${body}!'));
context.start();

const pool = context.get_executor_manager().create_pool('work', 'work');

print('factory', pool.get_factory_name());
Drover.Future.wait_all(Array.from({length: 10}, (_, i) => pool.submit(() => {
    checkThread();
    sum += (i + 1) ** 2;
    return true;
})), TEST_TIMEOUT, null);
print('sum', sum);

try {
    pool.submit(() => {
        throw new Error('deliberate failure');
    }).wait(TEST_TIMEOUT, null);
    print('task completed');
} catch {
    print('task failed');
}

const loop = new GLib.MainLoop(null, false);

pool.submit(() => {
    result = 7 * 7;
    return true;
}).wait_async(TEST_TIMEOUT, null, (_, asyncResult) => {
    print('future', Drover.Future.wait_finish(asyncResult) && result);
    loop.quit();
});
loop.run();

print('route', ...['hello', 'throw', 'fail', 'again'].map(sendText));
print('retained', retained[0].get_body().get_text());
for (let i = 0; i < 5; i++)
    pool.execute(() => drainedCount++);
context.stop();
print('drained', drainedCount);
print('wrong thread', wrongThreadCount);
