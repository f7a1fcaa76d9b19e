"""The benchmark rows: each has a workload, the targets that run it, and its goals. Add new rows to ROWS."""

from dataclasses import dataclass

from step_benchmarks import STEP_BENCHMARKS, STEP_WORKLOAD_PREFIX


@dataclass(frozen=True)
class Speedup:
    """A goal: at least `factor` times as good as the best of `baselines`, which defaults to all of the row's."""

    factor: float
    baselines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Limit:
    """A goal: no worse than `value`, in the row's unit."""

    value: float


type Goal = Speedup | Limit


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    workload: str
    count: int
    unit: str
    subjects: tuple[str, ...]  # the targets that the goals apply to
    baselines: tuple[str, ...]  # the targets that the subjects are compared with
    goals: tuple[Goal, ...]
    workers: int = 2
    producers: int = 1
    cores: int = 2
    cold: bool = False  # start a new process for each round, with no warm-up
    warm_baselines: tuple[str, ...] = ()  # those that are warmed up even in a cold row
    higher_is_better: bool = False

    @property
    def targets(self) -> tuple[str, ...]:
        return self.subjects + self.baselines


POOLS = ("drover-platform", "drover-fixed")
GLIB = ("gthreadpool",)
GENERAL_POOLS = (*GLIB, "tbb-arena", "jdk-executor", "jdk-forkjoin")
FLOOD_BASELINES = (*GENERAL_POOLS, "tbb-group", "libuv")
NESTED_BASELINES = (*GENERAL_POOLS, "tbb-group")
LATENCY_BASELINES = (*GENERAL_POOLS, "libuv")
PARALLEL = ("drover-parallel", "drover-parallel-platform")
RAYON = ("rayon",)
LOOP_BASELINES = (*RAYON, "tbb-parallel", "openmp")
FORK_JOIN_POOL = ("jdk-forkjoin",)
VIRTUAL = ("drover-virtual",)
GO = ("go",)
JDK_VIRTUAL = ("jdk-virtual",)
STOP = ("drover-stop",)
COMMAND = ("drover",)
CAMEL = ("camel-g1", "camel-parallel")
KAFKA = ("drover-kafka",)
CAMEL_KAFKA = ("camel-kafka-g1", "camel-kafka-parallel")
AMQP = ("drover-amqp",)
CAMEL_AMQP = ("camel-amqp-g1", "camel-amqp-parallel")
TCP = ("drover-tcp",)
CAMEL_TCP = ("camel-tcp-g1", "camel-tcp-parallel")
CAMEL_STEPS = ("camel-steps-g1", "camel-steps-parallel")
CAMEL_JSONPATH = ("camel-jsonpath-g1", "camel-jsonpath-parallel")
BINDINGS = ("from-vala", "from-python", "from-javascript", "from-lua")
HTTP = ("drover-http",)
CAMEL_HTTP = ("camel-http-g1", "camel-http-parallel")

ROWS = (
    Row("pools", "flood1", "flood", 2_000_000, "ns/task", POOLS, FLOOD_BASELINES, (Speedup(3), Speedup(6, GLIB))),
    Row("pools", "flood4", "flood", 2_000_000, "ns/task", POOLS, FLOOD_BASELINES, (Speedup(2),), producers=4),
    Row(
        "pools",
        "bounded",
        "bounded",
        2_000_000,
        "ns/task",
        POOLS,
        ("jdk-executor", "jdk-executor-array"),
        (Speedup(3),),
    ),
    Row("pools", "nested", "nested", 2_000_000, "ns/task", ("drover-work-stealing",), NESTED_BASELINES, (Speedup(2),)),
    Row("pools", "roundtrip", "roundtrip", 20_000, "ns/task", POOLS, LATENCY_BASELINES, (Speedup(2.5),)),
    Row("pools", "wake", "wake", 150, "ns to start", POOLS, LATENCY_BASELINES, (Speedup(1),)),
    Row("pools", "timers", "timers", 1_000_000, "ns/timer", POOLS, ("jdk-executor", *GO), (Speedup(3),)),
    *(
        Row(
            "pools",
            workload,
            workload,
            500_000,
            "ns/task",
            ("drover-priority",),
            ("gthreadpool-sorted", "jdk-priority"),
            (Speedup(3, ("gthreadpool-sorted",)), Speedup(2, ("jdk-priority",))),
        )
        for workload in ("priority", "priority-backlog")
    ),
    Row("programs", "futures", "futures", 1_000_000, "ns/task", POOLS, ("tokio",), (Speedup(4),), cold=True),
    Row(
        "programs",
        "cold-flood",
        "countdown",
        2_000_000,
        "ns/task",
        POOLS,
        RAYON + FORK_JOIN_POOL,
        (Speedup(4, RAYON), Speedup(3, FORK_JOIN_POOL)),
        cold=True,
        warm_baselines=FORK_JOIN_POOL,
    ),
    Row(
        "programs",
        "continuations",
        "continuations",
        500_000,
        "ns/step",
        (*POOLS, "drover-work-stealing"),
        ("jdk-executor", *FORK_JOIN_POOL),
        (Speedup(2),),
    ),
    # The count is the number of forks in the Fibonacci number of 32.
    Row("parallel", "fork-join", "fork-join", 3_524_577, "ns/fork", PARALLEL, LOOP_BASELINES, (Speedup(2),)),
    *(
        Row(
            "parallel", f"{kind}-{size}", f"{kind}-{size}", count, "ns/loop", PARALLEL, LOOP_BASELINES, (Speedup(goal),)
        )
        for kind in ("for", "reduce")
        for size, count, goal in (("large", 40, 1), ("small", 4000, 1), ("uneven", 60, 1), ("short", 40_000, 2))
    ),
    Row("conditions", "idle", "idle", 500, "wake-ups", POOLS, GLIB, (Limit(0),)),
    Row("conditions", "trickle", "trickle", 500, "CPU ns/task", POOLS, GLIB, (Speedup(1 / 1.5),)),
    Row(
        "conditions", "efficiency", "efficiency", 50_000, "% in tasks", POOLS, GLIB, (Limit(95),), higher_is_better=True
    ),
    Row("conditions", "flood16", "flood", 2_000_000, "ns/task", POOLS, FLOOD_BASELINES, (Speedup(1),), producers=16),
    Row("conditions", "flood1-one-core", "flood", 1_000_000, "ns/task", POOLS, FLOOD_BASELINES, (Speedup(1),), cores=1),
    Row(
        "conditions",
        "roundtrip-one-core",
        "roundtrip",
        10_000,
        "ns/task",
        POOLS,
        LATENCY_BASELINES,
        (Speedup(1),),
        cores=1,
    ),
    Row("conditions", "queued-bytes", "queued", 2_000_000, "bytes/task", POOLS, GLIB, (Limit(48),), cold=True),
    Row("conditions", "drained-bytes", "drained", 2_000_000, "bytes/task", POOLS, GLIB, (Limit(1),), cold=True),
    Row("virtual", "spawn", "spawn", 2_000_000, "ns/task", VIRTUAL, GO + JDK_VIRTUAL, (Speedup(3),)),
    Row("virtual", "pingpong", "pingpong", 500_000, "ns/round trip", VIRTUAL, GO + JDK_VIRTUAL, (Speedup(3),)),
    Row("virtual", "sleepers-cold", "sleepers", 100_000, "ms late", VIRTUAL, GO, (Speedup(1),), cold=True),
    Row(
        "virtual",
        "sleepers-warm",
        "sleepers",
        100_000,
        "ms late",
        VIRTUAL,
        GO + JDK_VIRTUAL,
        (Speedup(2, JDK_VIRTUAL),),
    ),
    Row(
        "virtual",
        "sleepers-memory",
        "sleepers-memory",
        100_000,
        "peak MiB",
        VIRTUAL,
        GO + JDK_VIRTUAL,
        (Limit(440),),
        cold=True,
    ),
    Row("virtual", "echo", "echo", 10_000, "requests/CPU s", VIRTUAL, GO, (Speedup(1),), higher_is_better=True),
    Row("stop", "stop-one-route", "latency", 1, "ms after the last exchange", STOP, (), (Limit(5),)),
    Row("stop", "stop-1000-routes", "latency", 1000, "ms after the last exchange", STOP, (), (Limit(5),)),
    Row("stop", "stop-10000-routes", "growth", 10_000, "ratio to 1,000 routes", STOP, (), (Limit(15),)),
    Row("stop", "tracking", "tracking", 2_000_000, "ns/exchange", STOP, (), (Limit(30),)),
    Row("routes", "pipeline", "pipeline", 500_000, "ns/message", COMMAND, CAMEL, (Speedup(4),)),
    Row("routes", "seda", "seda", 250_000, "ns/message", COMMAND, CAMEL, (Speedup(4),)),
    Row("routes", "multicast", "multicast", 50_000, "ns/message", COMMAND, CAMEL, (Speedup(2),)),
    Row("routes", "split", "split", 500_000, "ns/line", COMMAND, CAMEL, (Speedup(3),)),
    Row("routes", "files", "files", 5000, "ns/file", COMMAND, CAMEL, (Speedup(2),)),
    Row("routes", "once", "once", 1, "ms", COMMAND, CAMEL, (Speedup(40),), cold=True),
    Row("routes", "once-memory", "once-memory", 1, "peak MiB", COMMAND, CAMEL, (Speedup(10),), cold=True),
    Row("routes", "seda-memory", "seda-memory", 100_000, "peak MiB", COMMAND, CAMEL, (Speedup(20),)),
    Row("routes", "stop", "stop", 1, "ms after the last exchange", COMMAND, CAMEL, (Speedup(200),), cold=True),
    Row("store", "store-save", "store-save", 100_000, "s", COMMAND, (), (Limit(2),), cold=True),
    Row("store", "store-restore", "store-restore", 100_000, "s", COMMAND, (), (Limit(2),), cold=True),
    *(
        Row(
            "steps",
            f"each-{name}",
            STEP_WORKLOAD_PREFIX + name,
            benchmark.count,
            "ns/message",
            COMMAND,
            CAMEL_JSONPATH if "jsonpath" in name else CAMEL_STEPS,
            (Speedup(2),),
        )
        for name, benchmark in STEP_BENCHMARKS.items()
    ),
    Row(
        "metrics",
        "pipeline-served",
        "pipeline",
        500_000,
        "ns/message",
        ("drover-no-histograms",),
        COMMAND,
        (Speedup(1 / 1.02),),
    ),
    Row(
        "metrics", "pipeline-timed", "pipeline", 500_000, "ns/message", ("drover-metrics",), COMMAND, (Speedup(1 / 2),)
    ),
    Row("metrics", "seda-timed", "seda", 250_000, "ns/message", ("drover-metrics",), COMMAND, (Speedup(1 / 2),)),
    Row(
        "metrics",
        "flood1-timed",
        "flood",
        2_000_000,
        "ns/task",
        ("drover-timed",),
        ("drover-platform", *GLIB),
        (Speedup(2, GLIB),),
    ),
    Row("metrics", "once-served", "once", 1, "ms", ("drover-metrics",), COMMAND, (Speedup(0.7),), cold=True),
    Row("management", "dbus-start", "start", 100, "ms added", ("drover-dbus",), (), (Limit(2),)),
    Row("management", "dbus-idle", "idle", 500, "wake-ups added", ("drover-dbus",), (), (Limit(0),)),
    Row("management", "dbus-memory", "memory", 1, "MiB added", ("drover-dbus",), (), (Limit(0.5),)),
    Row(
        "management",
        "dbus-pipeline",
        "pipeline",
        500_000,
        "ns/message",
        COMMAND,
        ("drover-unmanaged",),
        (Speedup(1 / 1.02),),
    ),
    Row(
        "kafka",
        "kafka-read",
        "kafka-read",
        1_000_000,
        "records/s",
        KAFKA,
        CAMEL_KAFKA,
        (Speedup(2),),
        higher_is_better=True,
    ),
    Row(
        "kafka",
        "kafka-copy",
        "kafka-copy",
        40_000,
        "records/s",
        KAFKA,
        CAMEL_KAFKA,
        (Speedup(10),),
        higher_is_better=True,
    ),
    Row(
        "messaging",
        "amqp-read",
        "amqp-read-1",
        30_000,
        "messages/s",
        AMQP,
        CAMEL_AMQP,
        (Speedup(2),),
        higher_is_better=True,
    ),
    Row(
        "messaging",
        "amqp-copy",
        "amqp-copy-8",
        30_000,
        "messages/s",
        AMQP,
        CAMEL_AMQP,
        (Speedup(2),),
        higher_is_better=True,
    ),
    Row("messaging", "tcp-echo", "tcp-echo", 64_000, "lines/s", TCP, CAMEL_TCP, (Speedup(1.5),), higher_is_better=True),
    Row("messaging", "tcp-echo-cpu", "tcp-echo/engine", 64_000, "CPU µs/line", TCP, CAMEL_TCP, (Speedup(2),)),
    Row(
        "messaging", "tcp-relay", "tcp-relay", 32_000, "lines/s", TCP, CAMEL_TCP, (Speedup(1.5),), higher_is_better=True
    ),
    Row("http", "http-server", "http", 100_000, "requests/s", HTTP, CAMEL_HTTP, (Speedup(1.5),), higher_is_better=True),
    Row("http", "http-cpu", "http-cpu", 100_000, "CPU µs/request", HTTP, CAMEL_HTTP, (Speedup(2),)),
    Row(
        "http",
        "http-pooled",
        "http-pooled",
        100_000,
        "requests/s",
        HTTP,
        CAMEL_HTTP,
        (Speedup(1),),
        higher_is_better=True,
    ),
    Row(
        "http",
        "http-producer",
        "http-producer",
        40_000,
        "calls/s",
        HTTP,
        CAMEL_HTTP,
        (Speedup(2),),
        higher_is_better=True,
    ),
    Row(
        "http",
        "http-producer-serial",
        "http-producer-serial",
        10_000,
        "calls/s",
        HTTP,
        CAMEL_HTTP,
        (Speedup(2),),
        higher_is_better=True,
    ),
    Row(
        "python",
        "python-roundtrip",
        "roundtrip",
        10_000,
        "ns/task",
        ("drover-python",),
        ("python-executor",),
        (Speedup(1),),
    ),
    Row("python", "python-map", "map", 50_000, "ns/task", ("drover-python",), ("python-executor",), (Speedup(2),)),
    Row(
        "python",
        "python-futures",
        "futures",
        30_000,
        "ns/task",
        ("drover-python",),
        ("python-executor",),
        (Speedup(1),),
    ),
    *(
        Row("bindings", f"binding-{name}", name, count, "ns/operation", BINDINGS, (), ())
        for name, count in (("task", 5000), ("send", 3000), ("step", 10_000), ("text", 50), ("bytes", 50))
    ),
)
