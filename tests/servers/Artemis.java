import java.nio.file.Path;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;

/** Runs the broker of broker.xml. Arguments: the user name and password of a "member". Other clients are "guest". */
public final class Artemis {
  private Artemis() {}

  public static void main(String[] arguments) throws Exception {
    SecurityConfiguration users = new SecurityConfiguration();
    users.addUser(arguments[0], arguments[1]);
    users.addRole(arguments[0], "member");
    users.addUser("guest", "guest");
    users.addRole("guest", "guest");
    users.setDefaultUser("guest");

    EmbeddedActiveMQ broker = new EmbeddedActiveMQ();
    broker.setConfigResourcePath(Path.of("broker.xml").toUri().toString());
    broker.setSecurityManager(new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users));
    broker.start();
    System.out.println("The broker is up");
    Thread.currentThread().join();
  }
}
