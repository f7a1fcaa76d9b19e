// Declarations that the metadata file cannot express.
namespace Drover {
    // A plugin file returns one from its function drover_plugin_describe ().
    [Compact]
    [CCode (cname = "DroverPluginDescriptor", free_function = "g_free", cheader_filename = "drover/drover.h")]
    public class PluginDescriptor {
        [CCode (cname = "DROVER_PLUGIN_DESCRIPTOR_NEW")]
        public PluginDescriptor (Drover.PluginKind kind, string name, string summary, GLib.Type type);
    }

    public abstract class Runner : GLib.Object {
        // Without the C type, valac drops the const, and GCC rejects an override as an incompatible function pointer.
        [NoWrapper]
        public virtual void push ([CCode (type = "const DroverTask*")] Drover.Task task, uint64 sequence);
    }

    public abstract class TaskQueue : GLib.Object {
        [NoWrapper]
        public abstract void push (uint64 sequence,
                                   [CCode (type = "const DroverTaskOptions*")] Drover.TaskOptions options);
    }

    public interface TaskInterceptor : GLib.Object {
        [NoWrapper]
        public virtual void* before (Drover.Executor pool, [CCode (type = "const DroverTask*")] Drover.Task task);
        [NoWrapper]
        public virtual void after (Drover.Executor pool, [CCode (type = "const DroverTask*")] Drover.Task task,
                                   void* state, [CCode (type = "const GError*")] GLib.Error? failure);
        [NoWrapper]
        public virtual void rejected (Drover.Executor pool, [CCode (type = "const DroverTask*")] Drover.Task task,
                                      bool runs_on_caller);
    }
}
