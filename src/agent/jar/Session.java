package dev.varroa;

import static dev.varroa.Agent.VERSION;
import static dev.varroa.Host.OS;
import static dev.varroa.Host.nowMs;
import static dev.varroa.Host.unameMachine;
import static dev.varroa.Log.log;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** One connection to the cell, and the processes that were started for it. */
final class Session {
    static final int HELLO = 1, WELCOME = 2, START = 3, INPUT = 4, OUTPUT = 5, ERROR_OUTPUT = 6, CREDIT = 7,
                     EXIT = 8, CLOSE = 9;
    private static final int MAX_CHILDREN = 1024;

    final long openedAt = nowMs();
    final Map<Integer, Child> children = new ConcurrentHashMap<>();
    boolean welcomed;
    private final WebSocket socket;
    private final Launcher launcher;
    private int heartbeatMs = 15_000;

    Session(WebSocket socket, Launcher launcher) {
        this.socket = socket;
        this.launcher = launcher;
    }

    /** Ends only by throwing the reason. */
    void serve(String greeting) throws Failure {
        send(HELLO, 0, "{\"protocol\":1,\"version\":" + Json.quote(VERSION) + ",\"os\":" + Json.quote(OS)
            + ",\"arch\":" + Json.quote(unameMachine(System.getProperty("os.arch"))) + "}");
        try {
            for (;;) {
                byte[] message = socket.receive(3 * heartbeatMs);
                if (message.length < 5)
                    continue;
                byte[] payload = Arrays.copyOfRange(message, 5, message.length);
                if (message[0] == WELCOME)
                    welcome(payload, greeting);
                else
                    handle(message[0], ByteBuffer.wrap(message).getInt(1), payload);
            }
        } catch (SocketTimeoutException fault) {
            throw new Failure("the cell's heartbeats stopped");
        } catch (IOException fault) {
            throw new Failure("the connection closed");
        } finally {
            socket.close();
            children.values().forEach(Child::close);
        }
    }

    private void welcome(byte[] payload, String greeting) {
        String given = String.join(",", Json.field(payload, "heartbeatMs"));
        if (given.matches("\\d{1,18}"))
            heartbeatMs = (int) Math.max(100, Math.min(Long.parseLong(given), 3_600_000));
        welcomed = true;
        log(greeting);
    }

    private void handle(int type, int channel, byte[] payload) {
        Child child = children.get(channel);
        if (child != null && (type == CLOSE || type == START))
            child.close();
        if (type == START)
            start(channel, Json.field(payload, "argv"));
        else if (child != null && type == INPUT)
            child.input.add(payload);
        else if (child != null && type == CREDIT && payload.length == 4)
            child.addCredit(Integer.toUnsignedLong(ByteBuffer.wrap(payload).getInt()));
    }

    private void start(int channel, List<String> argv) {
        try {
            if (argv.isEmpty())
                throw new Failure("the cell named no program");
            if (children.size() >= MAX_CHILDREN)
                throw new Failure("the agent already runs " + MAX_CHILDREN + " processes");
            Child child = new Child(this, channel, launcher.start(argv));
            children.put(channel, child);
            child.begin();
        } catch (Failure failure) {
            send(EXIT, channel, "{\"error\":" + Json.quote(failure.getMessage()) + "}");
        }
    }

    void send(int type, int channel, String json) {
        byte[] bytes = json.getBytes(UTF_8);
        send(type, channel, bytes, 0, bytes.length);
    }

    void send(int type, int channel, byte[] bytes, int offset, int length) {
        socket.send(
            ByteBuffer.allocate(5 + length).put((byte) type).putInt(channel).put(bytes, offset, length).array());
    }
}
