import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Properties;
import java.util.stream.Collectors;

/** For each NUL-separated text in a file, prints what the JDK reads from it: sorted KEY=VALUE pairs in hex. */
class LoadProperties {
    public static void main(String[] arguments) throws Exception {
        for (String text : Files.readString(Path.of(arguments[0])).split("\0", -1)) {
            var properties = new Properties();
            try {
                properties.load(new StringReader(text));
                System.out.println(properties.entrySet().stream()
                        .map(entry -> hex(entry.getKey()) + "=" + hex(entry.getValue()))
                        .filter(pair -> !pair.startsWith("="))
                        .sorted()
                        .collect(Collectors.joining(" ")));
            } catch (IllegalArgumentException malformed) {
                System.out.println("malformed");
            }
        }
    }

    static String hex(Object text) {
        return HexFormat.of().formatHex(text.toString().getBytes(StandardCharsets.UTF_8));
    }
}
