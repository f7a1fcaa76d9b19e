import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogManager;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.apache.camel.main.Main;
import org.springframework.context.support.FileSystemXmlApplicationContext;

/**
 * Runs test cases in Camel, sequentially. The arguments are pairs of a route file and a work directory. For each case
 * that logs END, it writes the logged messages to DIRECTORY.log, each terminated by a NUL character.
 */
public final class Recorder extends Handler {
  private static final int TIMEOUT_SECONDS = 10;

  private final List<String> messages = new CopyOnWriteArrayList<>();
  private final List<String> warnings = new CopyOnWriteArrayList<>();
  private final CountDownLatch endLogged = new CountDownLatch(1);

  private Recorder() {}

  @Override
  public void publish(LogRecord record) {
    String message = String.valueOf(record.getMessage());
    messages.add(message + '\0');
    if (record.getLevel().intValue() >= Level.WARNING.intValue()) {
      warnings.add(message.lines().findFirst().orElse("") + " " + record.getThrown());
    }
    if (message.equals("END")) {
      endLogged.countDown();
    }
  }

  @Override
  public void flush() {}

  @Override
  public void close() {}

  /** Returns the action that stops Camel. */
  private static Runnable startCamel(Path route) throws Exception {
    if (Files.readString(route).contains("<beans")) {
      return new FileSystemXmlApplicationContext("file:" + route)::close;
    }
    Main main = new Main();
    main.configure().withRoutesIncludePattern("file:" + route);
    main.start();
    return main::stop;
  }

  private void recordCase(Path route, String workDirectory) throws Exception {
    System.setProperty("work", workDirectory);
    Runnable stop = startCamel(route);
    boolean completed = endLogged.await(TIMEOUT_SECONDS, TimeUnit.SECONDS);
    stop.run();
    if (!completed) {
      throw new IllegalStateException("the route did not log END within %d s; first warnings: %s"
          .formatted(TIMEOUT_SECONDS, warnings.stream().limit(5).toList()));
    }
    Files.writeString(Path.of(workDirectory + ".log"), String.join("", messages));
  }

  public static void main(String[] args) {
    LogManager.getLogManager().reset();
    for (int i = 0; i < args.length; i += 2) {
      Recorder recorder = new Recorder();
      Logger.getLogger("").addHandler(recorder);
      try {
        recorder.recordCase(Path.of(args[i]), args[i + 1]);
      } catch (Exception exception) {
        Throwable rootCause = exception;
        while (rootCause.getCause() != null) {
          rootCause = rootCause.getCause();
        }
        System.err.println(args[i] + ": " + rootCause);
      }
      Logger.getLogger("").removeHandler(recorder);
    }
    System.exit(0);
  }
}
