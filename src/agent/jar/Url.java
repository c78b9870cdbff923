package dev.varroa;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The parts of a URL. java.net.URI finds no host in a name with an underscore. */
final class Url {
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
