package dev.varroa;

import static dev.varroa.Background.background;
import static dev.varroa.Background.closeQuietly;
import static dev.varroa.Bytes.randomBytes;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** The client's end of a WebSocket. Sending never blocks: the channels' credit bounds the queue. */
final class WebSocket {
    private static final int BINARY = 2, CLOSE = 8, PING = 9, PONG = 10, FINAL = 0x80, MASKED = 0x80;
    private static final int MAX_MESSAGE = 256 << 10;

    private final Socket plain;
    private final DataInputStream input;
    private final BlockingQueue<byte[]> frames = new LinkedBlockingQueue<>();
    private final Thread sender;

    WebSocket(Socket plain, Socket socket) throws IOException {
        this.plain = plain;
        input = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
        OutputStream output = new BufferedOutputStream(socket.getOutputStream());
        sender = background("sender", () -> {
            for (;;) {
                output.write(frames.take());
                if (frames.isEmpty())
                    output.flush();
            }
        });
    }

    void send(byte[] message) {
        queue(BINARY, message);
    }

    private void queue(int opcode, byte[] payload) {
        int length = payload.length;
        ByteBuffer frame = ByteBuffer.allocate(length + (length < 126 ? 6 : length < 65536 ? 8 : 14));
        frame.put((byte) (FINAL | opcode));
        if (length < 126)
            frame.put((byte) (MASKED | length));
        else if (length < 65536)
            frame.put((byte) (MASKED | 126)).putShort((short) length);
        else
            frame.put((byte) (MASKED | 127)).putLong(length);
        byte[] mask = randomBytes(4);
        frame.put(mask);
        for (int i = 0; i < length; i++)
            frame.put((byte) (payload[i] ^ mask[i & 3]));
        frames.add(frame.array());
    }

    /** The next binary message. Pings are answered meanwhile, and count as hearing something. */
    byte[] receive(int silenceMs) throws IOException, Failure {
        plain.setSoTimeout(silenceMs);
        byte[] message = new byte[0];
        for (int kind = 0;;) {
            int first = input.readUnsignedByte(), second = input.readUnsignedByte(), opcode = first & 0x0f;
            long length = second == 127 ? input.readLong() : second == 126 ? input.readUnsignedShort() : second;
            boolean control = opcode >= CLOSE;
            int had = control ? 0 : message.length;
            if (second >= MASKED || length < 0 || length > (control ? 125 : MAX_MESSAGE - had))
                throw new Failure("the peer broke the WebSocket protocol");
            byte[] bytes = Arrays.copyOf(message, had + (int) length);
            input.readFully(bytes, had, (int) length);

            if (opcode == CLOSE)
                throw new Failure("the connection closed");
            if (opcode == PING)
                queue(PONG, bytes);
            if (control)
                continue;
            kind = opcode == 0 ? kind : opcode;
            if (first >= FINAL && kind == BINARY)
                return bytes;
            message = first >= FINAL ? new byte[0] : bytes;
        }
    }

    /** Closes beneath TLS, whose farewell could wait for ever on a dead link. */
    void close() {
        sender.interrupt();
        closeQuietly(plain);
    }
}
