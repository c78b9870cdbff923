package dev.varroa;

import static dev.varroa.Agent.VERSION;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The status line and headers of an HTTP response. */
final class Head {
    final int status;
    private final String text;

    /** Sends a request, and reads no further than the blank line of its answer. */
    Head(Socket socket, String request) throws IOException {
        socket.getOutputStream().write((request + "User-Agent: varroa/" + VERSION + "\r\n\r\n").getBytes(UTF_8));
        InputStream input = socket.getInputStream();
        StringBuilder read = new StringBuilder();
        while (read.indexOf("\r\n\r\n", read.length() - 4) < 0) {
            int next = input.read();
            if (next < 0 || read.length() > 16384)
                throw new IOException("the connection closed without an HTTP answer");
            read.append((char) next);
        }
        text = read.toString();
        if (!text.matches("(?s)HTTP/1\\.. \\d{3}.*"))
            throw new IOException("the answer is not HTTP");
        status = Integer.parseInt(text.substring(9, 12));
    }

    String get(String name) {
        Matcher line = Pattern.compile("(?i)\n" + name + ":([^\r\n]*)").matcher(text);
        return line.find() ? line.group(1).trim() : null;
    }
}
