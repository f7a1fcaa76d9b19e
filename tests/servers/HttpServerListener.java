import org.apache.camel.RuntimeCamelException;
import org.apache.camel.component.platform.http.vertx.VertxPlatformHttpServer;
import org.apache.camel.component.platform.http.vertx.VertxPlatformHttpServerConfiguration;
import org.apache.camel.main.BaseMainSupport;
import org.apache.camel.main.MainListenerSupport;

/** Adds the Vert.x server that platform-http needs to Camel. It listens on loopback, at the system property `port`. */
public class HttpServerListener extends MainListenerSupport {
  @Override
  public void afterConfigure(BaseMainSupport main) {
    var configuration = new VertxPlatformHttpServerConfiguration();
    configuration.setBindPort(Integer.getInteger("port"));
    configuration.setBindHost("127.0.0.1");
    try {
      main.getCamelContext().addService(new VertxPlatformHttpServer(configuration));
    } catch (Exception cause) {
      throw new RuntimeCamelException(cause);
    }
  }
}
