// Reads a task count from each input line and runs that many tasks. test_bindings.py measures the RSS between lines.

import Drover from 'gi://Drover?version=1.0';
import Gio from 'gi://Gio';
import System from 'system';

const context = new Drover.Context();
const input = new Gio.DataInputStream({base_stream: new Gio.UnixInputStream({fd: 0})});
const pool = context.get_executor_manager().create_fixed_pool('workload', 2);

context.add_route(Drover.RouteBuilder.new('direct:in').process(Drover.Processor.new(() => true)));
context.start();
for (let line; (line = input.read_line_utf8(null)[0]) !== null;) {
    let runCount = 0;

    for (let i = 0; i < Number(line) / 100; i++) {
        Drover.Future.wait_all(Array.from({length: 100}, () => pool.submit(() => ++runCount > 0)), -1, null);
        context.send('direct:in', Drover.Exchange.new(), null, Drover.Until.ROUTED).wait(-1, null);
        if (i % 20 === 0)
            System.gc();
    }
    print(runCount);
}
context.stop();
