import static java.nio.charset.StandardCharsets.UTF_8;

import io.apicurio.registry.utils.converter.avro.AvroData;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Reads a file with one of Connect's JSON messages, with its schema, on each line. For each it prints what Apicurio's
 * Avro converter makes of that: the bytes in base64, a space, and the Avro schema.
 */
public final class ToAvro {
  public static void main(String[] arguments) throws IOException {
    var json = new JsonConverter();
    json.configure(Map.of("replace.null.with.default", false), false);
    var avro = new AvroData(100);
    for (var line : Files.readAllLines(Path.of(arguments[0]))) {
      var message = json.toConnectData("", line.getBytes(UTF_8));
      var schema = avro.fromConnectSchema(message.schema());
      var bytes = new ByteArrayOutputStream();
      var datum = avro.fromConnectData(message.schema(), message.value());
      new GenericDatumWriter<>(schema).write(datum, EncoderFactory.get().directBinaryEncoder(bytes, null));
      System.out.println(Base64.getEncoder().encodeToString(bytes.toByteArray()) + " " + schema);
    }
  }
}
