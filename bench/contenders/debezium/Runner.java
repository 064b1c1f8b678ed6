import static java.nio.charset.StandardCharsets.UTF_8;

import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Appends a given number of Debezium's events to a file, one a line, or sends them to kafka://BROKER/PREFIX.
 *
 * <p>Arguments: PROPERTIES OUTPUT EVENTS ENDING. With the ending "halt" the process is gone as soon as the last event
 * is written, so that shutting down is not timed. With "save-position" it waits for a heartbeat and closes properly.
 * With "never" it writes each batch out at once, until it is told to stop.
 */
public final class Runner implements DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> {
  private static final int BUFFER_BYTES = 1 << 20;
  private static final String KAFKA = "kafka://";

  private final OutputStream output;
  private final KafkaProducer<String, String> producer;
  private final String topicPrefix;
  private final String ending;
  private final CountDownLatch positionSaved = new CountDownLatch(1);
  private long eventsLeft;

  private Runner(String target, long events, String ending) throws IOException {
    var broker = target.startsWith(KAFKA) ? URI.create(target) : null;
    this.producer = broker == null ? null : newProducer(broker.getAuthority());
    this.topicPrefix = broker == null ? null : broker.getPath().substring(1);
    this.output = producer == null ? new BufferedOutputStream(new FileOutputStream(target, true), BUFFER_BYTES) : null;
    this.eventsLeft = events;
    this.ending = ending;
  }

  public static void main(String[] args) throws Exception {
    var properties = new Properties();
    try (var reader = Files.newBufferedReader(Path.of(args[0]))) {
      properties.load(reader);
    }
    var runner = new Runner(args[1], Long.parseLong(args[2]), args[3]);
    if (args[3].equals("never")) Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
    DebeziumEngine.CompletionCallback onEnd = runner::haltOnFailure;
    try (var engine = DebeziumEngine.create(Json.class).using(properties).using(onEnd).notifying(runner).build()) {
      new Thread(engine).start();
      runner.positionSaved.await();
    }
    System.exit(0);
  }

  @Override
  public void handleBatch(
      List<ChangeEvent<String, String>> batch, DebeziumEngine.RecordCommitter<ChangeEvent<String, String>> committer)
      throws InterruptedException {
    if (batch.isEmpty()) return;
    if (producer == null) write(batch);
    else send(batch);
    if (eventsLeft <= 0 && ending.equals("halt")) Runtime.getRuntime().halt(0);

    // The last event's position covers the whole batch.
    var last = batch.get(batch.size() - 1);
    committer.markProcessed(last);
    committer.markBatchFinished();
    if (eventsLeft <= 0 && isHeartbeat(last)) positionSaved.countDown();
  }

  private void write(List<ChangeEvent<String, String>> batch) {
    try {
      for (var event : batch) {
        if (isHeartbeat(event)) continue;
        output.write(event.value().getBytes(UTF_8));
        output.write('\n');
        eventsLeft--;
      }
      if (eventsLeft <= 0) output.flush();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** Large batches, and no transactions. */
  private static KafkaProducer<String, String> newProducer(String broker) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", broker, "batch.size", 1_000_000, "linger.ms", 20, "buffer.memory", 128L << 20);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  private void send(List<ChangeEvent<String, String>> batch) {
    for (var event : batch) {
      if (isHeartbeat(event)) continue;
      producer.send(new ProducerRecord<>(topicPrefix + event.destination(), event.key(), event.value()));
      eventsLeft--;
    }
    if (eventsLeft <= 0) producer.flush();
  }

  private void haltOnFailure(boolean succeeded, String message, Throwable error) {
    if (succeeded || positionSaved.getCount() == 0) return;
    System.err.println(message);
    if (error != null) error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private static boolean isHeartbeat(ChangeEvent<String, String> event) {
    return event.destination().startsWith("__debezium-heartbeat");
  }
}
