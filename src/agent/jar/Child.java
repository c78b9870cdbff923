package dev.varroa;

import static dev.varroa.Background.background;
import static dev.varroa.Host.nowMs;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** One process, and the flow of its pipes. It is never signalled. */
final class Child {
    private static final int WINDOW = 512 << 10, CHUNK = 64 << 10;
    private static final long DRAIN_MS = 1000;

    final BlockingQueue<byte[]> input = new LinkedBlockingQueue<>();
    private final Session session;
    private final int channel;
    private final Process process;
    private Thread feeder;
    private long credit = WINDOW, lastOutput;
    private int openPipes = 2, sending;
    private boolean closed;

    Child(Session session, int channel, Process process) {
        this.session = session;
        this.channel = channel;
        this.process = process;
    }

    synchronized void begin() {
        feeder = background("input", this::feed);
        background("output", () -> forward(process.getInputStream(), Session.OUTPUT));
        background("error output", () -> forward(process.getErrorStream(), Session.ERROR_OUTPUT));
        background("exit", () -> report(process.waitFor()));
    }

    private void feed() throws IOException, InterruptedException {
        try (OutputStream pipe = process.getOutputStream()) {
            for (int owed = 0;;) {
                byte[] bytes = input.take();
                try {
                    pipe.write(bytes);
                    pipe.flush();
                } catch (IOException ignored) {
                    // Input for a child that no longer reads is dropped.
                }
                owed += bytes.length;
                if (owed >= WINDOW / 4) {
                    session.send(Session.CREDIT, channel, ByteBuffer.allocate(4).putInt(owed).array(), 0, 4);
                    owed = 0;
                }
            }
        }
    }

    private void forward(InputStream stream, int type) throws IOException, InterruptedException {
        byte[] bytes = new byte[CHUNK];
        try (InputStream pipe = stream) {
            for (int count; (process.isAlive() || pipe.available() > 0) && (count = pipe.read(bytes)) > 0;)
                send(type, bytes, count);
        } finally {
            pipeEnded();
        }
    }

    private synchronized void send(int type, byte[] bytes, int length) throws IOException, InterruptedException {
        sending++;
        for (int sent = 0, count; sent < length; sent += count) {
            while (credit == 0 && !closed)
                wait();
            if (closed)
                throw new IOException("closed");
            count = (int) Math.min(length - sent, credit);
            credit -= count;
            session.send(type, channel, bytes, sent, count);
        }
        sending--;
        lastOutput = nowMs();
    }

    private synchronized void pipeEnded() {
        openPipes--;
        notifyAll();
    }

    synchronized void addCredit(long count) {
        credit += Math.min(count, WINDOW);
        notifyAll();
    }

    /** A background child may hold a pipe open, and Java cannot wake its reader: silence has to do. */
    private synchronized void report(int code) throws InterruptedException {
        lastOutput = nowMs();
        while (!closed && openPipes > 0 && (sending > 0 || nowMs() - lastOutput < DRAIN_MS))
            wait(DRAIN_MS / 4);
        if (!closed)
            session.send(Session.EXIT, channel, "{\"code\":" + code + "}");
        close();
    }

    /** Each thread closes its own pipe, once any read or write that it is in returns. */
    synchronized void close() {
        closed = true;
        session.children.remove(channel, this);
        feeder.interrupt();
        notifyAll();
    }
}
