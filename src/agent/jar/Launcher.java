package dev.varroa;

import static dev.varroa.Host.OS;
import static dev.varroa.Log.log;

import java.io.File;
import java.io.IOException;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Starts processes in groups of their own, with default signals. Java can do neither without help. */
final class Launcher {
    private static final String PERL = "use POSIX; $SIG{$_} = 'DEFAULT' for keys %SIG;"
        + " sigprocmask(SIG_SETMASK, POSIX::SigSet->new); setsid; exec { $ARGV[0] } @ARGV; exit 127";
    private static final String[][] THOROUGH = {{"setsid", "env", "--default-signal"}, {"perl", "-e", PERL, "--"}};
    // These cannot undo a signal that the agent inherited as ignored.
    private static final String[][] GROUP_ONLY = {{"setsid"}, {"bash", "-c", "set -m; \"$@\" & wait $!", "bash"}};

    private final boolean windows = OS.equals("Windows");
    private final ProcessBuilder builder = new ProcessBuilder();
    private final List<String> helper;

    Launcher(String token, Map<String, String> added) throws Failure, InterruptedException {
        Map<String, String> environment = builder.environment();
        environment.putAll(added);
        environment.entrySet().removeIf(variable -> variable.getKey().equalsIgnoreCase("VARROACTL_API_KEY")
            || (variable.getKey() + "=" + variable.getValue()).contains(token));
        // Otherwise Java on Windows refuses a word that windowsWord() has quoted.
        System.setProperty("jdk.lang.Process.allowAmbiguousCommands", "true");
        helper = windows ? Collections.emptyList() : chooseHelper();
    }

    private List<String> chooseHelper() throws Failure, InterruptedException {
        List<String> found = firstThatWorks(THOROUGH);
        if (found != null)
            return found;
        found = firstThatWorks(GROUP_ONLY);
        if (found == null)
            throw new Failure("builds need process groups of their own; install setsid, perl or bash");
        log("builds will inherit any signal that this agent ignores or blocks; install perl to prevent that");
        return found;
    }

    private List<String> firstThatWorks(String[][] helpers) throws InterruptedException {
        for (String[] candidate : helpers) {
            List<String> command = new ArrayList<>(Arrays.asList(candidate));
            // A group has the shell's number only if the shell leads it.
            Collections.addAll(command, "/bin/sh", "-c", "kill -0 -$$");
            try {
                Process trial = builder.command(command).start();
                if (trial.waitFor(30, TimeUnit.SECONDS) && trial.exitValue() == 0)
                    return Arrays.asList(candidate);
            } catch (IOException ignored) {
                // It is not installed.
            }
        }
        return null;
    }

    Process start(List<String> argv) throws Failure {
        List<String> command = new ArrayList<>(helper);
        for (String word : argv)
            command.add(windows && !command.isEmpty() ? windowsWord(word) : word);
        try {
            if (!windows)
                checkRunnable(argv);
            return builder.command(command).start();
        } catch (IOException | IllegalArgumentException fault) {
            throw new Failure("cannot run " + argv.get(0) + ": " + fault.getMessage());
        }
    }

    /** Through a helper, a missing program would look like one that ran and failed. */
    private void checkRunnable(List<String> argv) throws IOException {
        if (!Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8")).newEncoder()
                .canEncode(String.join(" ", argv)))
            throw new IOException("Java's locale cannot spell its arguments; start the agent with LANG=C.UTF-8");
        String program = argv.get(0);
        String path = program.contains("/") ? "" : builder.environment().getOrDefault("PATH", "/bin:/usr/bin");
        for (String directory : path.split(":", -1)) {
            File file = directory.isEmpty() ? new File(program) : new File(directory, program);
            if (file.isFile() && file.canExecute())
                return;
        }
        throw new IOException("No such file or directory");
    }

    /** Java quotes white space for Windows, but not quotes. It leaves alone a word that is quoted already. */
    static String windowsWord(String word) {
        if (!word.isEmpty() && !word.contains("\""))
            return word;
        return '"' + word.replaceAll("(\\\\*)\"", "$1$1\\\\\"").replaceFirst("(\\\\+)\\z", "$1$1") + '"';
    }
}
