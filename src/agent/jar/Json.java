package dev.varroa;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** As much JSON as the protocol needs. Whatever is malformed or absent reads as nothing. */
final class Json {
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
