package dev.varroa;

import java.io.Closeable;
import java.io.IOException;

/** Threads for blocking calls, and the closing of what they block on. */
final class Background {
    private Background() {}

    interface Task {
        void run() throws IOException, InterruptedException;
    }

    /** Runs a task until it ends, is interrupted, or loses its pipe or socket. */
    static Thread background(String name, Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (IOException | InterruptedException ignored) {
                // The main thread notices a lost connection, and reports it.
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void closeQuietly(Closeable closeable) {
        try {
            closeable.close();
        } catch (IOException ignored) {
            // Nothing more was wanted from it.
        }
    }
}
