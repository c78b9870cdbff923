package dev.varroa;

import static dev.varroa.Background.closeQuietly;
import static dev.varroa.Bytes.digest;
import static dev.varroa.Bytes.hex;
import static dev.varroa.Bytes.randomBytes;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.URLEncoder;
import java.net.UnknownHostException;
import java.util.Base64;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reaches the door: DNS, TCP, any proxy, TLS and the upgrade, each with failures of its own. */
final class Door {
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
