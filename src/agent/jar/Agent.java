package dev.varroa;

import static dev.varroa.Bytes.RANDOM;
import static dev.varroa.Host.expandHome;
import static dev.varroa.Host.nowMs;
import static dev.varroa.Host.readText;
import static dev.varroa.Log.log;

import java.io.File;
import java.util.HashMap;
import java.util.Map;

/**
 * agent.jar: "varroa agent" for any system with Java 8. docs/agent-protocol.md is the specification.
 *
 * <p>The main thread dials, and then reads the connection. It never waits for a process or for a write, so
 * it always sees a heartbeat, or the lack of one. Every other blocking call has a thread of its own.
 */
public final class Agent {
    static final String VERSION = Agent.class.getPackage().getImplementationVersion();

    private static final long LONGEST_RETRY_MS = 10_000;
    private static final long STEADY_MS = 5_000; // a connection that lasted this long resets the backoff

    private Agent() {}

    public static void main(String[] words) throws InterruptedException {
        // A service manager restarts a dead agent, but not one that has lost a thread.
        Thread.setDefaultUncaughtExceptionHandler((thread, fault) -> {
            fault.printStackTrace(Log.stream);
            Runtime.getRuntime().halt(1);
        });
        try {
            Flags flags = new Flags(words);
            if (flags.get("help") != null || flags.get("h") != null)
                System.out.print(Flags.HELP);
            else if (flags.get("version") != null)
                System.out.println("varroa " + VERSION);
            else
                run(flags);
        } catch (Failure failure) {
            Log.stream.println("agent.jar: " + failure.getMessage());
            System.exit(failure instanceof Misuse ? 2 : 1);
        }
    }

    private static void run(Flags flags) throws Failure, InterruptedException {
        if (flags.get("log") != null)
            Log.sendTo(new File(flags.get("log")));
        Map<String, String> added = readVariables(flags.get("envFile"));
        Door door = new Door(flags, added);
        makeDirectory(flags.get("workDir"));
        if (flags.mentions(door.token))
            log("Java cannot hide the token from the process list; to keep it from builds, use -url "
                + door.origin + " -secret @FILE");
        Launcher launcher = new Launcher(door.token, added);
        // Being told to stop is no failure, though Java would exit with 143.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        stayConnected(door, launcher, flags.get("name") == null ? "a runner" : flags.get("name"));
    }

    private static void stayConnected(Door door, Launcher launcher, String node) throws InterruptedException {
        String lastFailure = null;
        for (int failures = 0;; failures++) {
            Session session = null;
            try {
                session = new Session(door.dial(), launcher);
                session.serve("connected to " + door.origin + " as " + node);
            } catch (Failure failure) {
                String cause = failure.getMessage();
                if (session != null && nowMs() - session.openedAt >= STEADY_MS)
                    failures = 0;
                if (!cause.equals(lastFailure) || (session != null && session.welcomed))
                    log(cause + "; trying again");
                lastFailure = cause;
            }
            long wait = Math.min(250L << Math.min(failures, 20), LONGEST_RETRY_MS);
            Thread.sleep((long) (wait * (0.6 + 0.4 * RANDOM.nextDouble())));
        }
    }

    private static Map<String, String> readVariables(String path) throws Failure {
        Map<String, String> variables = new HashMap<>();
        for (String line : (path == null ? "" : readText(path)).split("[\r\n]+")) {
            String[] pair = line.split("=", 2);
            if (line.matches("[^=\0]+=[^\0]*"))
                variables.put(pair[0], pair[1]);
            else if (!line.isEmpty())
                throw new Failure(path + " must hold lines of the form NAME=VALUE");
        }
        return variables;
    }

    private static void makeDirectory(String path) throws Failure {
        // Java garbles a name that its locale cannot spell. The cell makes remoteFS in any case.
        if (path == null || path.contains("\ufffd"))
            return;
        File directory = new File(expandHome(path));
        if (!directory.mkdirs() && !directory.isDirectory())
            throw new Failure("cannot use " + path + " as -workDir");
    }
}
