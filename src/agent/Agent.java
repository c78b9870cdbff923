package dev.varroa;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/**
 * agent.jar: "varroa agent" for any system with Java 8. docs/agent-protocol.md is the specification.
 *
 * <p>The main thread dials, and then reads the connection. It never waits for a process or for a write, so
 * it always sees a heartbeat, or the lack of one. Every other blocking call has a thread of its own.
 */
public final class Agent {
    static final String VERSION = Agent.class.getPackage().getImplementationVersion();
    static final String OS = unameSystem(System.getProperty("os.name"));
    static final SecureRandom RANDOM = new SecureRandom();

    private static final long LONGEST_RETRY_MS = 10_000;
    private static final long STEADY_MS = 5_000; // a connection that lasted this long resets the backoff

    private static PrintStream log = System.err;

    private Agent() {}

    public static void main(String[] words) throws InterruptedException {
        // A service manager restarts a dead agent, but not one that has lost a thread.
        Thread.setDefaultUncaughtExceptionHandler((thread, fault) -> {
            fault.printStackTrace(log);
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
            log.println("agent.jar: " + failure.getMessage());
            System.exit(failure instanceof Misuse ? 2 : 1);
        }
    }

    private static void run(Flags flags) throws Failure, InterruptedException {
        if (flags.get("log") != null)
            log = openLog(new File(flags.get("log")));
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

    private static PrintStream openLog(File file) throws Failure {
        try {
            return new PrintStream(new FileOutputStream(file, file.length() < 1 << 20), true, "UTF-8");
        } catch (IOException fault) {
            throw new Failure("cannot write " + fault.getMessage());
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

    static String unameSystem(String name) {
        return name.startsWith("Windows") ? "Windows" : name.startsWith("Mac") ? "Darwin" : name;
    }

    static String unameMachine(String name) {
        return name.equals("amd64") ? "x86_64" : name.equals("aarch64") && OS.equals("Darwin") ? "arm64" : name;
    }

    static void log(String line) {
        log.println(Instant.now().truncatedTo(ChronoUnit.SECONDS) + " agent: " + line.replaceAll("\\p{Cc}", " "));
    }

    static long nowMs() {
        return System.nanoTime() / 1_000_000;
    }

    static byte[] randomBytes(int count) {
        byte[] bytes = new byte[count];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static String hex(byte[] bytes) {
        return String.format("%0" + 2 * bytes.length + "x", new BigInteger(1, bytes));
    }

    static byte[] digest(String algorithm, byte[] bytes) {
        try {
            return MessageDigest.getInstance(algorithm).digest(bytes);
        } catch (NoSuchAlgorithmException fault) {
            throw new AssertionError(fault);
        }
    }

    static void closeQuietly(Closeable closeable) {
        try {
            closeable.close();
        } catch (IOException ignored) {
            // Nothing more was wanted from it.
        }
    }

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

    /** Its message is for the user: the cause, and the fix where one is known. */
    static class Failure extends Exception {
        private static final long serialVersionUID = 1;

        Failure(String message) {
            super(message);
        }
    }

    static final class Misuse extends Failure {
        private static final long serialVersionUID = 1;

        Misuse(String message) {
            super(message + "; see -help");
        }
    }

    /** The command line. */
    static final class Flags {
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

    /** The parts of a URL. java.net.URI finds no host in a name with an underscore. */
    static final class Url {
        private static final Pattern FORM = Pattern.compile(
            "(?i)(https?)://(?:([^/]*)@)?((?:\\[([0-9a-f:.]+)]|([\\w.-]+))(?::(\\d{1,5}))?)(/[!-~&&[^?#]]*)?");

        final boolean secure;
        final String login, authority, host, path;
        final int port; // -1 if absent

        private Url(Matcher parts) {
            secure = parts.group(1).equalsIgnoreCase("https");
            login = parts.group(2);
            authority = parts.group(3);
            host = parts.group(parts.group(4) != null ? 4 : 5);
            port = parts.group(6) == null ? -1 : Integer.parseInt(parts.group(6));
            path = parts.group(7) == null ? "" : parts.group(7).replaceFirst("/+$", "");
        }

        /** Null if the text is malformed. */
        static Url parse(String text) {
            Matcher parts = FORM.matcher(text);
            Url url = parts.matches() ? new Url(parts) : null;
            return url != null && url.port <= 65535 ? url : null;
        }
    }

    /** The status line and headers of an HTTP response. */
    static final class Head {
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

    /** Reaches the door: DNS, TCP, any proxy, TLS and the upgrade, each with failures of its own. */
    static final class Door {
        private static final int CONNECT_MS = 10_000, ANSWER_MS = 30_000;

        final String origin, token;
        private final Url url;
        private final int port;
        private final String path;
        private final String proxy; // empty for a direct connection
        private final Trust trust;
        private final String cookie = hex(randomBytes(32)); // tells this process from another with the same token

        Door(Flags flags, Map<String, String> added) throws Failure {
            url = Url.parse(flags.require("url"));
            if (url == null || url.login != null)
                throw new Misuse("the URL must look like https://host[:port][/path], with no user or query");
            Matcher tail = Pattern.compile("(.*)/runners/([^/]+)").matcher(url.path);
            boolean holdsToken = tail.matches();
            token = holdsToken ? tail.group(2) : flags.require("secret");
            path = (holdsToken ? tail.group(1) : url.path) + "/runners/" + escape(token) + "/wsagents/";
            origin = (url.secure ? "https://" : "http://") + url.authority;
            port = url.port >= 0 ? url.port : url.secure ? 443 : 80;
            proxy = ProxyVariables.choose(url, added);
            trust = new Trust(flags.get("cert"), flags.get("caFingerprint"));
        }

        private static String escape(String text) {
            try {
                return URLEncoder.encode(text, "UTF-8");
            } catch (IOException fault) {
                throw new AssertionError(fault);
            }
        }

        WebSocket dial() throws Failure {
            Url through = proxy.isEmpty() ? null : Url.parse(proxy.contains("://") ? proxy : "http://" + proxy);
            Socket plain = proxy.isEmpty() ? connectDirectly() : connectToProxy(through);
            WebSocket socket = null;
            try {
                plain.setTcpNoDelay(true);
                plain.setSoTimeout(ANSWER_MS);
                if (through != null)
                    tunnel(plain, through);
                socket = upgrade(plain, url.secure ? trust.secure(plain, url.host, port) : plain);
                return socket;
            } catch (SocketTimeoutException fault) {
                throw unreachable("no answer within 30 seconds");
            } catch (IOException fault) {
                throw unreachable(fault.getMessage());
            } finally {
                if (socket == null)
                    closeQuietly(plain);
            }
        }

        private Failure unreachable(String cause) {
            return new Failure("cannot reach " + origin + ": " + cause);
        }

        private static Socket connect(String host, int port) throws IOException {
            IOException last = null;
            for (InetAddress address : InetAddress.getAllByName(host)) {
                Socket socket = new Socket(Proxy.NO_PROXY);
                try {
                    socket.connect(new InetSocketAddress(address, port), CONNECT_MS);
                    return socket;
                } catch (IOException fault) {
                    closeQuietly(socket);
                    last = fault;
                }
            }
            throw last;
        }

        private Socket connectDirectly() throws Failure {
            try {
                return connect(url.host, port);
            } catch (UnknownHostException fault) {
                throw unreachable("DNS has no address for it");
            } catch (IOException fault) {
                throw unreachable(fault.getMessage() + "; check that \"varroa serve\" runs there");
            }
        }

        private Socket connectToProxy(Url through) throws Failure {
            try {
                if (through == null || through.secure)
                    throw new UnknownHostException();
                return connect(through.host, through.port >= 0 ? through.port : 1080); // curl's default
            } catch (UnknownHostException fault) {
                // Not quoted, since it may hold a password.
                throw unreachable("the proxy variable is malformed or names an unknown host");
            } catch (IOException fault) {
                throw new Failure("cannot reach " + origin + " with a proxy variable set: the proxy at "
                    + through.authority + ": " + fault.getMessage());
            }
        }

        private void tunnel(Socket socket, Url through) throws Failure {
            String target = (url.host.contains(":") ? "[" + url.host + "]" : url.host) + ":" + port;
            String request = "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n";
            int status;
            try {
                if (through.login != null)
                    request += "Proxy-Authorization: Basic " + ProxyVariables.credentials(through.login) + "\r\n";
                status = new Head(socket, request).status;
            } catch (IOException fault) {
                throw unreachable("the proxy opened no tunnel (" + fault.getMessage() + ")");
            }
            if (status / 100 != 2)
                throw new Failure("the proxy answered " + status + " when asked for " + origin + "; "
                    + (status == 407 ? "put user:password@ in the proxy variable" : "check its rules and credentials"));
        }

        private WebSocket upgrade(Socket plain, Socket socket) throws IOException, Failure {
            Base64.Encoder base64 = Base64.getEncoder();
            String key = base64.encodeToString(randomBytes(16));
            Head head = new Head(socket, "GET " + path + " HTTP/1.1\r\nHost: " + url.authority
                + "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
                + key + "\r\nConnection-Cookie: " + cookie + "\r\n");
            byte[] proof = digest("SHA-1", (key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").getBytes(UTF_8));
            if (head.status == 101 && base64.encodeToString(proof).equals(head.get("Sec-WebSocket-Accept")))
                return new WebSocket(plain, socket);
            if (head.status == 401)
                throw new Failure(
                    origin + " refused the token: it is mistyped, or was rotated, or its runner was deleted");
            String reason = head.get("X-Varroa-Reason");
            throw new Failure(origin + " answered " + head.status + (reason != null
                ? ": " + reason : "; check -url, and that any proxy in front passes WebSocket upgrades"));
        }
    }

    /** The proxy variables, read as curl reads them. */
    static final class ProxyVariables {
        private ProxyVariables() {}

        static String choose(Url door, Map<String, String> added) {
            for (String rule : variable("no_proxy", added).toLowerCase(Locale.ROOT).split("[,\\s]+")) {
                if (exempts(rule, door.host.toLowerCase(Locale.ROOT)))
                    return "";
            }
            String proxy = variable(door.secure ? "https_proxy" : "http_proxy", added);
            return proxy.isEmpty() ? variable("all_proxy", added) : proxy;
        }

        private static String variable(String name, Map<String, String> added) {
            for (String spelling : new String[] {name, name.toUpperCase(Locale.ROOT)}) {
                String value = added.getOrDefault(spelling, System.getenv(spelling));
                if (value != null && !value.isEmpty())
                    return value;
            }
            return "";
        }

        private static boolean exempts(String rule, String host) {
            if (rule.equals("*"))
                return true;
            byte[] address = literalAddress(host);
            if (address == null)
                return ("." + host.replaceFirst("\\.$", "")).endsWith("." + rule.replaceAll("^\\.|\\.$", ""));

            String[] parts = rule.split("/(?=\\d{1,3}$)");
            byte[] network = literalAddress(parts[0]);
            if (network == null || network.length != address.length)
                return false;
            int spare = parts.length == 2 ? 8 * address.length - Integer.parseInt(parts[1]) : 0;
            return new BigInteger(1, address).xor(new BigInteger(1, network)).bitLength() <= spare;
        }

        /** Null for a name, which must not be looked up: behind a proxy there may be no DNS. */
        private static byte[] literalAddress(String text) {
            try {
                String host = new URI(null, text, null, null).getHost();
                return host != null && host.matches("\\[.*|(\\d+\\.){3}\\d+")
                    ? InetAddress.getByName(host).getAddress() : null;
            } catch (URISyntaxException | UnknownHostException fault) {
                return null;
            }
        }

        static String credentials(String login) throws IOException {
            // URLDecoder is made for forms: it reads "+" as a space, and rejects a lone "%".
            String escaped = login.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B");
            String bytes = URLDecoder.decode(new String(escaped.getBytes(UTF_8), ISO_8859_1), "ISO-8859-1");
            return Base64.getEncoder().encodeToString((login.contains(":") ? bytes : bytes + ":").getBytes(ISO_8859_1));
        }
    }

    /** Whom the agent believes: a pinned CA under any host name, a given CA, or else Java's authorities. */
    static final class Trust implements X509TrustManager {
        private static final String MISMATCH = "the server's certificate does not match the CA fingerprint";

        private final String fingerprint;
        private final Collection<? extends Certificate> authorities;

        Trust(String certificate, String fingerprint) throws Failure {
            if (fingerprint != null && !fingerprint.matches("(?i)sha256:[0-9a-f]{64}"))
                throw new Misuse("a CA fingerprint is \"sha256:\" and 64 hex digits");
            this.fingerprint = fingerprint;
            if (certificate != null && !certificate.contains("-----BEGIN"))
                certificate = readText(certificate.replaceFirst("^@", ""));
            authorities = certificate == null ? null : parse(certificate);
        }

        private static Collection<? extends Certificate> parse(String pem) throws Failure {
            try {
                Collection<? extends Certificate> found = CertificateFactory.getInstance("X.509")
                    .generateCertificates(new ByteArrayInputStream(pem.getBytes(UTF_8)));
                if (found.isEmpty())
                    throw new CertificateException();
                return found;
            } catch (CertificateException fault) {
                throw new Failure("the CA holds no PEM certificate; use the server's ca.crt");
            }
        }

        Socket secure(Socket plain, String host, int port) throws IOException {
            try {
                // A context each time, so that no session is resumed unchecked.
                SSLContext context = SSLContext.getInstance("TLS");
                context.init(null, new TrustManager[] {this}, RANDOM);
                SSLSocket socket = (SSLSocket) context.getSocketFactory().createSocket(plain, host, port, true);
                SSLParameters parameters = socket.getSSLParameters();
                parameters.setProtocols(Arrays.stream(socket.getSupportedProtocols())
                    .filter(name -> name.matches("TLSv1\\.[2-9]")).toArray(String[]::new));
                parameters.setEndpointIdentificationAlgorithm(fingerprint == null ? "HTTPS" : null);
                socket.setSSLParameters(parameters);
                socket.startHandshake();
                return socket;
            } catch (SocketTimeoutException fault) {
                throw fault;
            } catch (IOException | GeneralSecurityException fault) {
                throw new IOException(explain(fault));
            }
        }

        private static String explain(Throwable fault) {
            boolean distrusted = false;
            for (; fault.getCause() != null; fault = fault.getCause())
                distrusted |= fault.getCause() instanceof CertificateException;
            String detail = fault.getMessage();
            if (!distrusted)
                return "the TLS handshake failed (" + detail + "); if that port serves plain HTTP, use http://";
            return (MISMATCH.equals(detail) ? MISMATCH : "the server's certificate is not trusted (" + detail + ")")
                + "; give the server's CA with -caFingerprint or -cert";
        }

        @Override
        public void checkServerTrusted(X509Certificate[] chain, String kind) throws CertificateException {
            // Anyone can send the pinned certificate along; it must also have signed the server's.
            trusting(fingerprint == null ? authorities : pinnedIn(chain)).checkServerTrusted(chain, kind);
        }

        private List<X509Certificate> pinnedIn(X509Certificate[] chain) throws CertificateException {
            for (X509Certificate offered : chain) {
                if (fingerprint.equalsIgnoreCase("sha256:" + hex(digest("SHA-256", offered.getEncoded()))))
                    return Collections.singletonList(offered);
            }
            throw new CertificateException(MISMATCH);
        }

        private static X509TrustManager trusting(Collection<? extends Certificate> anchors)
            throws CertificateException {
            try {
                KeyStore store = null;
                if (anchors != null) {
                    store = KeyStore.getInstance(KeyStore.getDefaultType());
                    store.load(null, null);
                    for (Certificate anchor : anchors)
                        store.setCertificateEntry("ca" + store.size(), anchor);
                }
                TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
                factory.init(store);
                return (X509TrustManager) factory.getTrustManagers()[0];
            } catch (IOException | GeneralSecurityException fault) {
                throw new CertificateException(fault);
            }
        }

        @Override
        public void checkClientTrusted(X509Certificate[] chain, String kind) throws CertificateException {
            throw new CertificateException("the agent is no server");
        }

        @Override
        public X509Certificate[] getAcceptedIssuers() {
            return new X509Certificate[0];
        }
    }

    /** The client's end of a WebSocket. Sending never blocks: the channels' credit bounds the queue. */
    static final class WebSocket {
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

    /** As much JSON as the protocol needs. Whatever is malformed or absent reads as nothing. */
    static final class Json {
        private static final Pattern TOKEN = Pattern.compile("\"(?:[^\"\\\\]++|\\\\.)*+\"|[\\w.+-]+|\\S");
        private static final Pattern ESCAPE = Pattern.compile("\\\\(?:u(\\p{XDigit}{4})|(.))");

        private Json() {}

        /** The scalars in one field of an object: its value, or its array's items. */
        static List<String> field(byte[] document, String name) {
            List<String> values = new ArrayList<>();
            String key = "", previous = "";
            Matcher tokens = TOKEN.matcher(new String(document, UTF_8));
            int depth = 0;
            for (; tokens.find(); previous = tokens.group()) {
                String token = tokens.group();
                if (token.equals("{") || token.equals("["))
                    depth++;
                else if (token.equals("}") || token.equals("]"))
                    depth--;
                else if (depth == 1 && (previous.equals("{") || previous.equals(",")))
                    key = unquote(token);
                else if (key.equals(name) && !token.equals(":") && !token.equals(","))
                    values.add(unquote(token));
            }
            return depth == 0 ? values : Collections.emptyList();
        }

        private static String unquote(String token) {
            if (token.length() < 2 || !token.startsWith("\""))
                return token;
            StringBuilder text = new StringBuilder();
            int at = 1;
            for (Matcher escape = ESCAPE.matcher(token); escape.find(); at = escape.end()) {
                text.append(token, at, escape.start());
                int named = escape.group(2) == null ? -1 : "bfnrt".indexOf(escape.group(2));
                if (escape.group(1) != null)
                    text.append((char) Integer.parseInt(escape.group(1), 16));
                else
                    text.append(named < 0 ? escape.group(2) : "\b\f\n\r\t".substring(named, named + 1));
            }
            return text.append(token, at, token.length() - 1).toString();
        }

        static String quote(String text) {
            StringBuilder quoted = new StringBuilder("\"");
            for (char each : text.toCharArray())
                quoted.append(each < ' ' || each == '"' || each == '\\' ? String.format("\\u%04x", (int) each) : each);
            return quoted.append('"').toString();
        }
    }

    /** One connection to the cell, and the processes that were started for it. */
    static final class Session {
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

    /** One process, and the flow of its pipes. It is never signalled. */
    static final class Child {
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

    /** Starts processes in groups of their own, with default signals. Java can do neither without help. */
    static final class Launcher {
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
}
