/* A pool factory in Vala. Its pools run the newest task first (LIFO), which keeps latency low for most requests under
 * overload. A single-thread pool is FIFO, as every factory must guarantee. */

class StackQueue : Drover.TaskQueue {
    /* To prevent starvation, one pop in this many takes the oldest task instead of the newest. */
    const uint FIFO_POP_INTERVAL = 8;

    /* The base class calls one method at a time, so these need no lock. */
    Queue<uint64?> sequences = new Queue<uint64?> ();
    bool has_one_thread;
    uint pop_count;

    public override void configure (Drover.ThreadPoolProfile profile) {
        has_one_thread = profile.get_max_pool_size () == 1;
    }

    public override void push (uint64 sequence, Drover.TaskOptions options) {
        sequences.push_tail (sequence);
    }

    public override uint64 pop () {
        bool takes_oldest = has_one_thread || ++pop_count % FIFO_POP_INTERVAL == 0;
        uint64? sequence = takes_oldest ? sequences.pop_head () : sequences.pop_tail ();

        return sequence;
    }
}

public class StackFactory : Object, Drover.ThreadPoolFactory {
    public Drover.Runner create_runner (Drover.ThreadPoolProfile profile) throws Error {
        return new StackQueue ().create_runner ();
    }
}

public Drover.PluginDescriptor drover_plugin_describe () {
    return new Drover.PluginDescriptor (Drover.PluginKind.POOL, "stack", "Runs the newest task first",
                                        typeof (StackFactory));
}
