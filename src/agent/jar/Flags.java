package dev.varroa;

import static dev.varroa.Host.readText;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The command line. */
final class Flags {
    static final String HELP = String.join(System.lineSeparator(),
        "Usage: java -jar agent.jar -url URL -name NODE -secret TOKEN -webSocket -workDir DIR",
        "",
        "Connects this machine to a Varroa door as an inbound runner. It reconnects by itself, and follows",
        "https_proxy, http_proxy and no_proxy. Flags take one dash or two.",
        "",
        "  -url URL                   the door, with or without /runners/TOKEN/; @FILE reads it from a file",
        "  -secret TOKEN              the runner's token, if the URL has none; @FILE reads it from a file",
        "  -name NODE                 the node's name, for this agent's log",
        "  -workDir DIR               a directory to create at the start",
        "  -caFingerprint sha256:HEX  trust the CA with this fingerprint",
        "  -cert FILE                 trust this CA certificate: a PEM file, or PEM text",
        "  -envFile FILE              NAME=VALUE lines to add to the environment, such as a proxy",
        "  -log FILE                  log here instead of to standard error",
        "  -webSocket                 accepted for Jenkins' sake; the agent always uses a WebSocket",
        "  -version                   print the version",
        "");
    private static final List<String> SWITCHES = Arrays.asList("webSocket", "version", "help", "h");
    private static final List<String> VALUED =
        Arrays.asList("url", "secret", "name", "workDir", "caFingerprint", "cert", "envFile", "log");

    private final Map<String, String> values = new HashMap<>();

    Flags(String[] words) throws Misuse {
        for (int i = 0; i < words.length; i++) {
            // Not quoted: a stray word is often the value of a mistyped secret flag.
            if (!words[i].startsWith("-"))
                throw new Misuse("too many arguments");
            String[] pair = words[i].replaceFirst("--?", "").split("=", 2);
            String name = pair[0];
            boolean valued = VALUED.contains(name);
            if (!valued && !SWITCHES.contains(name))
                throw new Misuse("unknown flag -" + name);
            if (valued && pair.length == 1 && i + 1 == words.length)
                throw new Misuse("-" + name + " needs a value");
            if (values.put(name, pair.length == 2 ? pair[1] : valued ? words[++i] : "") != null)
                throw new Misuse("-" + name + " is given more than once");
        }
    }

    String get(String name) {
        return values.get(name);
    }

    /** The flag's value, or with "@FILE" that file's line. */
    String require(String name) throws Failure {
        String given = values.getOrDefault(name, "");
        if (given.isEmpty())
            throw new Misuse("-" + name + " is required");
        if (!given.startsWith("@"))
            return given;
        String line = readText(given.substring(1)).trim();
        if (!line.matches("[^\r\n]+"))
            throw new Failure(given.substring(1) + " must hold exactly one line");
        return line;
    }

    boolean mentions(String text) {
        return values.values().stream().anyMatch(value -> value.contains(text));
    }
}
