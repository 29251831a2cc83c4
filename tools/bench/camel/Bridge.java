import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.main.Main;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.jms.connection.CachingConnectionFactory;

/**
 * One Camel route between MQTT 5 and a JMS queue over AMQP, as a careful user would write it.
 *
 * <p>It is at least once and keeps order, as a rule does. Each way has one consumer, which handles one message at a
 * time and retries a failure in place. From MQTT, the session is durable, and the PUBACK follows the JMS commit. To
 * MQTT, the JMS commit follows the PUBACK. Without transactions, a persistent send awaits the broker's answer, and
 * the JMS message is acknowledged after the PUBACK, which is as safe and is what the amqp driver does.
 *
 * <p>The connection, sessions, producer and consumer are cached. Up to 500 messages are sent ahead to the route, as
 * to a rule. The JMS component commits each message by itself.
 */
public final class Bridge {
  private static final int IN_FLIGHT = 500;

  public static void main(String[] args) throws Exception {
    boolean isFromMqtt = args[0].equals("5");
    boolean isTransacted = Boolean.parseBoolean(args[1]);
    String name = args[2], mqttPort = args[3], amqpPort = args[4];
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    String user = input.readLine(), password = input.readLine();

    var url = "amqp://127.0.0.1:" + amqpPort + "?jms.prefetchPolicy.all=" + IN_FLIGHT;
    var factory = new CachingConnectionFactory(new JmsConnectionFactory(user, password, url));
    // The listener container keeps its own consumer.
    factory.setCacheConsumers(false);
    var jms = new JmsComponent();
    var settings = jms.getConfiguration();
    settings.setConnectionFactory(factory);
    settings.setDeliveryPersistent(true);
    settings.setCacheLevelName("CACHE_CONSUMER");
    settings.setTransacted(isTransacted);
    // The session's own transaction is enough, and a transaction manager would cost more.
    settings.setLazyCreateTransactionManager(false);
    if (!isTransacted) settings.setAcknowledgementModeName("CLIENT_ACKNOWLEDGE");

    var mqtt = "?brokerUrl=tcp://127.0.0.1:" + mqttPort + "&qos=1&clientId=camel-" + name;
    var durable = "&cleanStart=false&sessionExpiryInterval=86400&manualAcksEnabled=true&receiveMaximum=" + IN_FLIGHT;
    var main = new Main();
    main.bind("jms", jms);
    main.configure().addRoutesBuilder(new RouteBuilder() {
      @Override
      public void configure() {
        errorHandler(defaultErrorHandler().maximumRedeliveries(-1).redeliveryDelay(1000));
        if (isFromMqtt) from("paho-mqtt5:" + name + "/#" + mqtt + durable).to("jms:queue:" + name);
        else from("jms:queue:" + name).to("paho-mqtt5:" + name + "/out" + mqtt);
      }
    });
    main.start();
    System.out.println(main.getCamelContext().getVersion());

    // It ends with the benchmark.
    input.readLine();
    Runtime.getRuntime().halt(0);
  }
}
