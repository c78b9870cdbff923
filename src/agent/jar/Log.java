package dev.varroa;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/** The agent's own log: standard error, or the file that -log names. */
final class Log {
    static PrintStream stream = System.err;

    private Log() {}

    static void sendTo(File file) throws Failure {
        try {
            stream = new PrintStream(new FileOutputStream(file, file.length() < 1 << 20), true, "UTF-8");
        } catch (IOException fault) {
            throw new Failure("cannot write " + fault.getMessage());
        }
    }

    static void log(String line) {
        stream.println(Instant.now().truncatedTo(ChronoUnit.SECONDS) + " agent: " + line.replaceAll("\\p{Cc}", " "));
    }
}
