import jakarta.jms.*;
import java.util.Collections;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.WildcardConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.json.JSONArray;
import org.json.JSONObject;

/** An Artemis broker on loopback, and a Qpid JMS client of it. */
public class Artemis {
  private static final long RECEIVE_LIMIT_MS = 40_000;

  private static ActiveMQServer server;
  private static Session session;

  /** Topics take MQ's wildcards, and a queue must be defined, as on MQ. */
  public static Object start(Integer port, String folder, String user, String password, Boolean journal) throws Exception {
    var wildcards = new WildcardConfiguration().setDelimiter('/').setSingleWord('+');
    var everything = new Role("all", true, true, true, true, true, true, true, true, true, true, true, true);
    var configuration = new ConfigurationImpl()
        .setPersistenceEnabled(journal)
        .setJournalType(JournalType.NIO)
        // The default for libaio. That for NIO would allow only 300 syncs a second, on any disk.
        .setJournalBufferTimeout_NIO(500_000)
        .setJMXManagementEnabled(false)
        .setWildCardConfiguration(wildcards)
        .putSecurityRoles("#", Collections.singleton(everything))
        .addAddressSetting("#", new AddressSettings().setAutoCreateQueues(false).setAutoDeleteAddresses(false))
        .addAcceptorConfiguration("amqp", "tcp://127.0.0.1:" + port + "?protocols=AMQP");
    configuration.setBrokerInstance(new java.io.File(folder));
    var users = new SecurityConfiguration();
    users.addUser(user, password);
    users.addRole(user, "all");
    var security = new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users);
    server = ActiveMQServers.newActiveMQServer(configuration, null, security, false);
    server.start();
    var connection = new JmsConnectionFactory("amqp://127.0.0.1:" + port).createConnection(user, password);
    connection.start();
    session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    return server.getVersion().getFullVersion();
  }

  public static Object defineQueue(String name) throws Exception {
    server.createQueue(QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST));
    return true;
  }

  /** The number of messages on each queue or subscription of an address. */
  public static Object depths(String address) throws Exception {
    var depths = new JSONArray();
    for (var queue : server.getPostOffice().listQueuesForAddress(SimpleString.of(address)))
      depths.put(queue.getMessageCount());
    return depths;
  }

  public static Object sendText(String kind, String name, String text) throws Exception {
    return send(kind.equals("queue") ? session.createQueue(name) : session.createTopic(name), session.createTextMessage(text));
  }

  /** One message of each body type, the first with every header and a property of each type. */
  public static Object sendSamples(String queue) throws Exception {
    var text = session.createTextMessage("Grüße, 世界 🌍");
    text.setJMSCorrelationID("order 7");
    text.setJMSType("order");
    text.setJMSReplyTo(session.createQueue(queue));
    text.setBooleanProperty("flag", true);
    text.setByteProperty("tiny", (byte) -8);
    text.setShortProperty("small", (short) -300);
    text.setIntProperty("whole", 7);
    text.setLongProperty("large", 9007199254740993L);
    text.setFloatProperty("single", 1.5f);
    text.setDoubleProperty("twice", 2.0);
    text.setStringProperty("words", "größe");
    var bytes = session.createBytesMessage();
    bytes.writeBytes(new byte[] {0, -1, 1});
    var map = session.createMapMessage();
    map.setLong("count", -2L);
    var stream = session.createStreamMessage();
    stream.writeShort((short) 3);
    stream.writeString("x");
    for (var message : new Message[] {text, bytes, map, stream}) send(session.createQueue(queue), message);
    return true;
  }

  /** The next message as JMS sees it. Each value is given as its class and its text. */
  public static Object receive(String queue) throws Exception {
    try (var consumer = session.createConsumer(session.createQueue(queue))) {
      var message = consumer.receive(RECEIVE_LIMIT_MS);
      if (message == null) throw new IllegalArgumentException("no message came on " + queue);
      var properties = new JSONObject();
      for (var names = message.getPropertyNames(); names.hasMoreElements(); ) {
        var name = (String) names.nextElement();
        if (!name.startsWith("JMS")) properties.put(name, typed(message.getObjectProperty(name)));
      }
      return new JSONObject()
          .put("body", bodyOf(message))
          .put("properties", properties)
          .put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT)
          .put("correlationId", message.getJMSCorrelationID())
          .put("type", message.getJMSType());
    }
  }

  private static String bodyOf(Message message) throws JMSException {
    if (message instanceof TextMessage text) return "text " + text.getText();
    // Only an annotation, which MQ rejects, would make a MapMessage or a StreamMessage of these.
    var object = message instanceof ObjectMessage wrapped ? wrapped.getObject() : null;
    if (object instanceof java.util.Map<?, ?> map) return "map " + typed(map.get("count"));
    if (object instanceof java.util.List<?> list) return "stream " + typed(list.get(0)) + ", " + typed(list.get(1));
    return "bytes " + java.util.HexFormat.of().formatHex(message.getBody(byte[].class));
  }

  private static String typed(Object value) {
    return value.getClass().getSimpleName() + " " + value;
  }

  private static boolean send(Destination destination, Message message) throws JMSException {
    try (var producer = session.createProducer(destination)) {
      producer.send(message);
    }
    return true;
  }
}
