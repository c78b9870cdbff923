package dev.varroa;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;

/** This machine: its names, its clock and its files. */
final class Host {
    static final String OS = unameSystem(System.getProperty("os.name"));

    private Host() {}

    static String unameSystem(String name) {
        return name.startsWith("Windows") ? "Windows" : name.startsWith("Mac") ? "Darwin" : name;
    }

    static String unameMachine(String name) {
        return name.equals("amd64") ? "x86_64" : name.equals("aarch64") && OS.equals("Darwin") ? "arm64" : name;
    }

    static long nowMs() {
        return System.nanoTime() / 1_000_000;
    }

    static String expandHome(String path) {
        String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
        return path.equals("~") || path.startsWith("~/") ? home + path.substring(1) : path;
    }

    static String readText(String path) throws Failure {
        byte[] bytes = new byte[1 << 20];
        int length = 0;
        try (InputStream input = new FileInputStream(expandHome(path))) {
            for (int count; (count = input.read(bytes, length, bytes.length - length)) > 0;)
                length += count;
        } catch (IOException fault) {
            throw new Failure("cannot read " + fault.getMessage());
        }
        boolean wide = bytes[0] == (byte) 0xff && bytes[1] == (byte) 0xfe; // as PowerShell's redirection writes
        return new String(bytes, 0, length, wide ? UTF_16 : UTF_8).replace("\ufeff", "");
    }
}
