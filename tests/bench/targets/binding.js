// Measures the overhead of calls between Drover and JavaScript.

import Drover from 'gi://Drover?version=1.0';
import GLib from 'gi://GLib';
import Gio from 'gi://Gio';
import System from 'system';

const context = new Drover.Context();
const input = new Gio.DataInputStream({base_stream: new Gio.UnixInputStream({fd: 0})});
const pool = context.get_executor_manager().create_fixed_pool('bench', 2);
let completedCount = 0;

function addRoute(uri, copyBody) {
    context.add_route(Drover.RouteBuilder.new(uri).open('loop', '${header.count}').process(Drover.Processor.new(exchange => {
        exchange.set_body(copyBody(exchange.get_body()));
        return ++completedCount > 0;
    })).close());
}

function sendMessage(uri, size, count) {
    const exchange = Drover.Exchange.new();

    exchange.set_body(Drover.Value.new_text('x'.repeat(size), -1));
    exchange.set_header('count', Drover.Value.new_integer(count));
    context.send(uri, exchange, null, Drover.Until.ROUTED).wait(-1, null);
}

function repeat(count, action) {
    for (let i = 0; i < count; i++)
        action();
}

const workloads = {
    task: count => repeat(count, () => pool.submit(() => ++completedCount > 0).wait(-1, null)),
    send: count => repeat(count, () => sendMessage('direct:text', 100, 1)),
    step: count => sendMessage('direct:text', 100, count),
    text: count => sendMessage('direct:text', 1000000, count),
    bytes: count => sendMessage('direct:bytes', 1000000, count),
};

addRoute('direct:text', body => Drover.Value.new_text(body.get_text(), -1));
addRoute('direct:bytes', body => Drover.Value.new_bytes(new GLib.Bytes(body.read())));
context.start();
print(`GJS ${Math.floor(System.version / 10000)}.${Math.floor(System.version / 100) % 100}`);
for (let line; (line = input.read_line_utf8(null)[0]) !== null;) {
    const [workload, count] = line.split(' ');
    const start = GLib.get_monotonic_time();

    completedCount = 0;
    workloads[workload](Number(count));
    print(`${completedCount} ${(GLib.get_monotonic_time() - start) * 1000 / count}`);
    System.gc();
}
context.stop();
