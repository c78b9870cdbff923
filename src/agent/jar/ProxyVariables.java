package dev.varroa;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.net.UnknownHostException;
import java.util.Base64;
import java.util.Locale;
import java.util.Map;

/** The proxy variables, read as curl reads them. */
final class ProxyVariables {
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
