import java.util.ArrayList;
import java.util.Arrays;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

/** The baselines for ThreadPoolExecutor (linked or array queue), ScheduledThreadPoolExecutor and ForkJoinPool. */
final class Pools extends BenchmarkTarget {
    private static final LongAdder COMPLETED = new LongAdder();
    private static final Runnable EMPTY_TASK = COMPLETED::increment;

    private static final int CHAIN_LENGTH = 1000;

    private final String kind;

    private Pools(String kind) {
        this.kind = kind;
    }

    public static void main(String[] arguments) throws Exception {
        new Pools(arguments[0]).serveRequests();
    }

    @Override
    Result runWorkload(Request request) throws Exception {
        double measurement;
        try (ExecutorService pool = createPool(request)) {
            measurement = switch (request.workload()) {
                case "flood", "bounded" -> runFlood(pool, request);
                case "countdown" -> runCountdown(pool, request);
                case "continuations" -> runContinuations(pool, request);
                case "nested" -> runNested(pool, request);
                case "roundtrip" -> runRoundtrip(pool, request);
                case "wake" -> runWake(pool, request);
                case "timers" -> runTimers((ScheduledThreadPoolExecutor) pool, request);
                default -> throw new IllegalArgumentException(request.workload());
            };
        }
        return new Result(COMPLETED.sumThenReset(), measurement);
    }

    private ExecutorService createPool(Request request) {
        if (request.workload().equals("timers")) {
            return new ScheduledThreadPoolExecutor(request.workers());
        }
        if (request.workload().equals("bounded")) {
            // Camel's default profile, with its Block policy.
            return new ThreadPoolExecutor(10, 20, 60, TimeUnit.SECONDS,
                    kind.equals("executor-array") ? new ArrayBlockingQueue<>(1000)
                            : new LinkedBlockingQueue<>(1000),
                    Pools::blockUntilQueued);
        }
        return kind.equals("forkjoin") ? new ForkJoinPool(request.workers())
                : Executors.newFixedThreadPool(request.workers());
    }

    private static void blockUntilQueued(Runnable task, ThreadPoolExecutor pool) {
        try {
            pool.getQueue().put(task);
        } catch (InterruptedException cause) {
            throw new RejectedExecutionException(cause);
        }
    }

    private static void submitTasks(ExecutorService pool, int count) {
        for (int i = 0; i < count; i++) {
            pool.execute(EMPTY_TASK);
        }
    }

    private static double runFlood(ExecutorService pool, Request request) throws Exception {
        var producerThreads = new ArrayList<Thread>();
        int tasksPerProducer = request.count() / request.producers();
        long start = System.nanoTime();
        for (int i = 1; i < request.producers(); i++) {
            producerThreads.add(Thread.ofPlatform().start(() -> submitTasks(pool, tasksPerProducer)));
        }
        submitTasks(pool, request.count() - tasksPerProducer * producerThreads.size());
        for (Thread thread : producerThreads) {
            thread.join();
        }
        waitForCount(COMPLETED::sum, request.count());
        return getNanosecondsPerTask(start, request);
    }

    private static double runCountdown(ExecutorService pool, Request request) {
        var remainingCount = new AtomicLong(request.count());
        Runnable task = remainingCount::decrementAndGet;
        long start = System.nanoTime();
        for (int i = 0; i < request.count(); i++) {
            pool.execute(task);
        }
        waitForCount(() -> -remainingCount.get(), 0);
        COMPLETED.add(request.count() - remainingCount.get());
        return getNanosecondsPerTask(start, request);
    }

    private static double runContinuations(ExecutorService pool, Request request) {
        long start = System.nanoTime();
        for (int first = 0; first < request.count(); first += CHAIN_LENGTH) {
            var promise = new CompletableFuture<Void>();
            var last = promise;
            for (int i = first; i < Math.min(first + CHAIN_LENGTH, request.count()); i++) {
                last = last.thenRunAsync(EMPTY_TASK, pool);
            }
            promise.complete(null);
            last.join();
        }
        return getNanosecondsPerTask(start, request);
    }

    /** The root of a tree of {@code size} tasks. */
    private record Tree(ExecutorService pool, int size) implements Runnable {
        @Override
        public void run() {
            if (size > 1) {
                pool.execute(new Tree(pool, size / 2));
            }
            if (size > 2) {
                pool.execute(new Tree(pool, (size - 1) / 2));
            }
            COMPLETED.increment();
        }
    }

    /** The same tree as a fork/join task, which is the idiomatic form for a ForkJoinPool. */
    private static final class ForkedTree extends RecursiveAction {
        private static final long serialVersionUID = 1;
        private final int size;

        ForkedTree(int size) {
            this.size = size;
        }

        @Override
        protected void compute() {
            if (size > 1) {
                new ForkedTree(size / 2).fork();
            }
            if (size > 2) {
                new ForkedTree((size - 1) / 2).fork();
            }
            COMPLETED.increment();
        }
    }

    private static double runNested(ExecutorService pool, Request request) {
        long start = System.nanoTime();
        if (pool instanceof ForkJoinPool forkJoin) {
            forkJoin.execute(new ForkedTree(request.count()));
        } else {
            pool.execute(new Tree(pool, request.count()));
        }
        waitForCount(COMPLETED::sum, request.count());
        return getNanosecondsPerTask(start, request);
    }

    private static double runRoundtrip(ExecutorService pool, Request request) throws Exception {
        long start = System.nanoTime();
        for (int i = 0; i < request.count(); i++) {
            pool.submit(EMPTY_TASK).get();
        }
        return getNanosecondsPerTask(start, request);
    }

    private static double runWake(ExecutorService pool, Request request) throws Exception {
        long[] delays = new long[request.count()];
        for (int i = 0; i < delays.length; i++) {
            int index = i;
            Runnable task = () -> {
                delays[index] = System.nanoTime() - delays[index];
                COMPLETED.increment();
            };
            Thread.sleep(2);
            delays[index] = System.nanoTime();
            pool.execute(task);
        }
        waitForCount(COMPLETED::sum, request.count());
        Arrays.sort(delays);
        return delays[delays.length / 2];
    }

    /** Counts each timer that was cancelled before it fired. */
    private static double runTimers(ScheduledThreadPoolExecutor pool, Request request) {
        var timers = new ScheduledFuture<?>[request.count()];
        int cancelled = 0;
        pool.setRemoveOnCancelPolicy(true);
        long start = System.nanoTime();
        for (int i = 0; i < timers.length; i++) {
            timers[i] = pool.schedule(EMPTY_TASK, 60_000 + i * 7919L % 60_000, TimeUnit.MILLISECONDS);
        }
        for (var timer : timers) {
            cancelled += timer.cancel(false) ? 1 : 0;
        }
        COMPLETED.add(cancelled);
        return getNanosecondsPerTask(start, request);
    }
}
