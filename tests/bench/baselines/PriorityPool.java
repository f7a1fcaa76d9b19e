import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/** The baseline for ThreadPoolExecutor on a PriorityBlockingQueue, with the workloads of targets/priority.c. */
final class PriorityPool extends BenchmarkTarget {
    private static final int MAX_UNFINISHED_TASKS = 1000;
    private static final int TASKS_PER_CHECK = 100;
    private static final int PRIORITY_BITS = 3;

    private static final LongAdder COMPLETED = new LongAdder();
    private static final AtomicInteger BLOCKED_COUNT = new AtomicInteger();
    private static final ReentrantLock BLOCKING_LOCK = new ReentrantLock();

    private record Task(int priority, int sequence, boolean blocks) implements Runnable, Comparable<Task> {
        @Override
        public void run() {
            if (!blocks) {
                COMPLETED.increment();
                return;
            }
            BLOCKED_COUNT.incrementAndGet();
            BLOCKING_LOCK.lock();
            BLOCKING_LOCK.unlock();
            BLOCKED_COUNT.decrementAndGet();
        }

        @Override
        public int compareTo(Task other) {
            return priority != other.priority ? other.priority - priority : sequence - other.sequence;
        }
    }

    public static void main(String[] arguments) throws Exception {
        new PriorityPool().serveRequests();
    }

    @Override
    Result runWorkload(Request request) {
        try (var pool = new ThreadPoolExecutor(request.workers(), request.workers(), 0, TimeUnit.SECONDS,
                new PriorityBlockingQueue<>())) {
            long start = System.nanoTime();
            switch (request.workload()) {
                case "priority" -> runStream(pool, request);
                case "priority-backlog" -> runBacklog(pool, request);
                default -> throw new IllegalArgumentException(request.workload());
            }
            yieldUntil(() -> COMPLETED.sum() >= request.count());
            return new Result(COMPLETED.sumThenReset(), getNanosecondsPerTask(start, request));
        }
    }

    private static void submitTasks(ThreadPoolExecutor pool, int first, int end) {
        for (int i = first; i < end; i++) {
            pool.execute(new Task(i * i * (int) 2_654_435_761L >>> (32 - PRIORITY_BITS), i, false));
        }
    }

    private static void yieldUntil(BooleanSupplier condition) {
        while (!condition.getAsBoolean()) {
            Thread.yield();
        }
    }

    private static void runStream(ThreadPoolExecutor pool, Request request) {
        for (int first = 0; first < request.count(); first += TASKS_PER_CHECK) {
            int minCompleted = first + TASKS_PER_CHECK - MAX_UNFINISHED_TASKS;
            yieldUntil(() -> COMPLETED.sum() >= minCompleted);
            submitTasks(pool, first, Math.min(first + TASKS_PER_CHECK, request.count()));
        }
    }

    private static void runBacklog(ThreadPoolExecutor pool, Request request) {
        for (int first = 0; first < request.count(); first += MAX_UNFINISHED_TASKS) {
            int minCompleted = first;
            yieldUntil(() -> COMPLETED.sum() >= minCompleted && BLOCKED_COUNT.get() == 0);
            BLOCKING_LOCK.lock();
            for (int i = 0; i < request.workers(); i++) {
                pool.execute(new Task(0, first, true));
            }
            yieldUntil(() -> BLOCKED_COUNT.get() == request.workers());
            submitTasks(pool, first, Math.min(first + MAX_UNFINISHED_TASKS, request.count()));
            BLOCKING_LOCK.unlock();
        }
    }
}
