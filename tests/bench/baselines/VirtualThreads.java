import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.atomic.LongAdder;

/** The baseline for the JDK's virtual threads. */
final class VirtualThreads extends BenchmarkTarget {
    private static final LongAdder COMPLETED = new LongAdder();

    public static void main(String[] arguments) throws Exception {
        new VirtualThreads().serveRequests();
    }

    @Override
    Result runWorkload(Request request) throws Exception {
        double measurement = switch (request.workload()) {
            case "spawn" -> spawnThreads(request, COMPLETED::increment);
            case "pingpong" -> runPingpong(request);
            case "sleepers" -> runSleepers(request);
            case "sleepers-memory" -> {
                runSleepers(request);
                yield readPeakMebibytes();
            }
            default -> throw new IllegalArgumentException(request.workload());
        };
        return new Result(COMPLETED.sumThenReset(), measurement);
    }

    private static double spawnThreads(Request request, Runnable task) {
        long start = System.nanoTime();
        for (int i = 0; i < request.count(); i++) {
            Thread.startVirtualThread(task);
        }
        waitForCount(COMPLETED::sum, request.count());
        return getNanosecondsPerTask(start, request);
    }

    private static double runSleepers(Request request) {
        long milliseconds = request.count() / 100; // one second, or less in a smoke run
        return spawnThreads(request, () -> sleep(milliseconds)) * request.count() / 1e6 - milliseconds;
    }

    private static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
            COMPLETED.increment();
        } catch (InterruptedException cause) {
            throw new IllegalStateException(cause);
        }
    }

    private static double runPingpong(Request request) throws Exception {
        BlockingQueue<Boolean> requests = new SynchronousQueue<>();
        BlockingQueue<Boolean> replies = new SynchronousQueue<>();
        Callable<Void> pong = () -> {
            for (int i = 0; i < request.count(); i++) {
                replies.put(requests.take());
            }
            return null;
        };
        Callable<Void> ping = () -> {
            for (int i = 0; i < request.count(); i++) {
                requests.put(true);
                replies.take();
                COMPLETED.increment();
            }
            return null;
        };
        long start = System.nanoTime();
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            threads.submit(pong);
            threads.submit(ping).get();
        }
        return getNanosecondsPerTask(start, request);
    }

    private static double readPeakMebibytes() throws Exception {
        String status = Files.readString(Path.of("/proc/self/status"));
        return Long.parseLong(status.split("VmHWM:\\s*")[1].split(" ")[0]) / 1024.0;
    }
}
