// Chains and task groups that carry values. compose.py and compose.lua print the same lines.
import Drover from 'gi://Drover';
import GLib from 'gi://GLib';

const { Future, Placement, TaskGroup, TaskGroupFlags } = Drover;
const getValue = future => new Promise(resolve => future.get_value_async(null, (_, result) => resolve(result)))
    .then(result => future.get_value_finish(result));

async function main() {
    const context = Drover.Context.new();
    const pool = context.get_executor_manager().create_pool('compose', null);
    const six = pool.compute(Placement.MAIN_CONTEXT, null, () => Future.new_for_value(6));
    const product = six.then_in_context(null, source => Future.new_for_value(source.get_value() * 7));
    print('product', await getValue(product));

    const promise = Future.new_promise();
    const recovered = promise
        .then_in_context(null, source => {
            throw new Error(source.get_value());
        })
        .catch_in_context(null, source => Future.new_for_value(source.get_error().message.includes('broken')));
    promise.resolve_value('broken');
    print('recovered', await getValue(recovered));

    const group = TaskGroup.new(pool, TaskGroupFlags.DEFAULT, 2);
    for (const number of [1, 2, 3])
        group.compute(Placement.MAIN_CONTEXT, null, () => Future.new_for_value(number * number));
    group.join_finish(await new Promise(resolve => group.join_async(null, (_, result) => resolve(result))));
    let sum = 0;
    for (let future; (future = group.wait_next(-1, null)); )
        sum += future.get_value();
    print('sum', sum);
}

const loop = GLib.MainLoop.new(null, false);
main().catch(logError).finally(() => loop.quit());
loop.run();
