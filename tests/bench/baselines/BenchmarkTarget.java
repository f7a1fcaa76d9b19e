import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** The benchmark protocol: prints the version, and then replies to each request with one line. */
abstract class BenchmarkTarget {
    record Request(String workload, int count, int workers, int producers) {}

    record Result(long completed, double measurement) {}

    abstract Result runWorkload(Request request) throws Exception;

    final void serveRequests() throws Exception {
        IO.println("JDK " + System.getProperty("java.version"));
        for (String line = IO.readln(); line != null; line = IO.readln()) {
            String[] words = line.split(" ");
            Result result = runWorkload(new Request(words[0], Integer.parseInt(words[1]),
                    Integer.parseInt(words[2]), Integer.parseInt(words[3])));
            IO.println(result.completed() + " " + result.measurement());
        }
    }

    static void waitForCount(LongSupplier completed, long count) {
        while (completed.getAsLong() < count) {
            LockSupport.parkNanos(50_000);
        }
    }

    static double getNanosecondsPerTask(long start, Request request) {
        return (double) (System.nanoTime() - start) / request.count();
    }
}
