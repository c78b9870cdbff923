#include "varroa/base/smtp.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_RECIPIENTS 50
#define MAX_BODY_BYTES (1 << 20)
#define MAX_SUBJECT_BYTES 900
#define WORD_BYTES 42 /* of an encoded word's text, which then fits a line */
#define LINE_BYTES 57 /* and of a line of base64 */
#define LAST_LINE_MS (2 * VR_SECOND)

typedef struct curl_slist Recipients;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipients, curl_slist_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

/* The USER@HOST of an address, or NULL. */
static char *mailbox_of(const char *address, GError **error)
{
    const char *bracket = g_str_has_suffix(address, ">") ? strrchr(address, '<') : NULL;
    g_autofree char *mailbox = bracket ? g_strndup(bracket + 1, strlen(bracket) - 2) : g_strdup(address);
    if (g_regex_match_simple("\\A[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]{1,64}@[A-Za-z0-9.-]{1,253}\\z", mailbox, 0,
                             0))
        return g_steal_pointer(&mailbox);
    g_autofree char *shown = vr_text_printable(address, -1, 100);
    vr_fail(error, VR_ERROR_INVALID, "\"%s\" is not a mail address, such as ci@example.com", shown);
    return NULL;
}

json_t *vr_smtp_server_new(const char *url, const char *from, const char *login, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : NULL;
    g_autofree char *sender = mailbox_of(from, error);
    if (!sender)
        return NULL;
    if ((!vr_str_equal(scheme, "smtp") && !vr_str_equal(scheme, "smtps")) || !*(g_uri_get_host(uri) ?: "") ||
        g_uri_get_userinfo(uri))
        vr_fail(error, VR_ERROR_USAGE,
                "a mail server is smtp://HOST[:PORT] or smtps://HOST[:PORT], with no login in it");
    else if (login && (!strchr(login, ':') || !g_utf8_validate(login, -1, NULL)))
        vr_fail(error, VR_ERROR_USAGE, "a mail server's login is one line of USER:PASSWORD");
    else
        return json_pack("{ss ss ss* sb}", "url", url, "from", from, "login", login, "isLocal",
                         vr_host_is_loopback(g_uri_get_host(uri)));
    return NULL;
}

/* Anything but short and plain text goes as encoded words, so that it can never end its header. */
static void append_phrase(GString *message, const char *text, const char *plain)
{
    g_autofree char *line = vr_text_printable(text, -1, MAX_SUBJECT_BYTES);
    if (strlen(line) <= 70 && g_regex_match_simple(plain, line, 0, 0) && !strstr(line, "=?")) {
        g_string_append_printf(message, " %s", line);
        return;
    }
    for (const char *start = line, *end; *start; start = end) {
        for (end = start; *end && end - start < WORD_BYTES;)
            end = g_utf8_next_char(end);
        g_autofree char *encoded = g_base64_encode((const guchar *)start, (gsize)(end - start));
        g_string_append_printf(message, "%s =?UTF-8?B?%s?=", start == line ? "" : "\r\n", encoded);
    }
}

/* @addresses is one or a list. A NULL @header keeps them out of the message. */
static bool add_addresses(GString *message, const char *header, json_t *addresses, Recipients **recipients,
                          GError **error)
{
    json_auto_t *list = json_is_string(addresses) ? json_pack("[O]", addresses) : json_incref(addresses);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *address = json_string_value(json_array_get(list, i)) ?: "";
        g_autofree char *mailbox = mailbox_of(address, error);
        if (!mailbox)
            return false;
        if (recipients)
            *recipients = curl_slist_append(*recipients, mailbox);
        if (!header)
            continue;
        g_autofree char *name =
            g_strndup(address, vr_str_equal(address, mailbox) ? 0 : strcspn(address, "<"));
        g_string_append_printf(message, i == 0 ? "%s:" : ",\r\n", header);
        if (*g_strstrip(g_strdelimit(name, "\"", ' ')))
            append_phrase(message, name, "\\A[A-Za-z0-9 -]*\\z");
        g_string_append_printf(message, " <%s>%s", mailbox, i + 1 == json_array_size(list) ? "\r\n" : "");
    }
    return true;
}

static void append_content(GString *message, const char *type, const guchar *bytes, size_t length)
{
    g_string_append_printf(message, "Content-Type: %s\r\nContent-Transfer-Encoding: base64\r\n\r\n", type);
    for (size_t at = 0; at < length; at += LINE_BYTES) {
        g_autofree char *line = g_base64_encode(bytes + at, MIN(length - at, LINE_BYTES));
        g_string_append_printf(message, "%s\r\n", line);
    }
}

static void append_attachment(GString *message, const char *boundary, const json_t *attachment)
{
    gsize length;
    g_autofree guchar *bytes = g_base64_decode(vr_json_text(attachment, "bytes"), &length);
    g_autofree char *name = g_uri_escape_string(vr_json_text(attachment, "name"), NULL, FALSE);
    g_string_append_printf(
        message, "--%s\r\nContent-Disposition: attachment;\r\n filename*=UTF-8''%.900s\r\n", boundary, name);
    bool is_text = g_utf8_validate_len((const char *)bytes, length, NULL);
    append_content(message, is_text ? "text/plain; charset=UTF-8" : "application/octet-stream", bytes,
                   length);
}

static char *format_now(void)
{
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *rest = g_date_time_format(now, "%Y %H:%M:%S +0000");
    return g_strdup_printf("%d %s %s", g_date_time_get_day_of_month(now),
                           months[g_date_time_get_month(now) - 1], rest);
}

static GString *compose(const json_t *server, const json_t *mail, Recipients **recipients, GError **error)
{
    g_autoptr(GString) message = g_string_new(NULL);
    json_t *from = json_object_get(mail, "from"), *sender = json_object_get(server, "from");
    const char *body = vr_json_text(mail, "body");
    size_t count = json_array_size(json_object_get(mail, "to")) +
                   json_array_size(json_object_get(mail, "cc")) +
                   json_array_size(json_object_get(mail, "bcc"));
    if (count == 0 || count > MAX_RECIPIENTS || strlen(body) > MAX_BODY_BYTES) {
        vr_fail(error, VR_ERROR_INVALID, "a mail has 1 to %d recipients, and a body of at most 1 MiB",
                MAX_RECIPIENTS);
        return NULL;
    }
    if (!add_addresses(message, "From", from ?: sender, NULL, error) ||
        !add_addresses(message, "Sender", from ? sender : NULL, NULL, error) ||
        !add_addresses(message, "Reply-To", json_object_get(mail, "replyTo"), NULL, error) ||
        !add_addresses(message, "To", json_object_get(mail, "to"), recipients, error) ||
        !add_addresses(message, "Cc", json_object_get(mail, "cc"), recipients, error) ||
        !add_addresses(message, NULL, json_object_get(mail, "bcc"), recipients, error))
        return NULL;

    g_autofree char *unique = vr_random_hex(16), *now = format_now();
    append_phrase(g_string_append(message, "Subject:"), vr_json_text(mail, "subject"), "\\A[ -~]*\\z");
    g_string_append_printf(
        message,
        "\r\nDate: %s\r\nMessage-ID: <%s@varroa.invalid>\r\nAuto-Submitted: auto-generated\r\n"
        "MIME-Version: 1.0\r\n",
        now, unique);
    const json_t *attachments = json_object_get(mail, "attachments");
    if (json_array_size(attachments))
        g_string_append_printf(message, "Content-Type: multipart/mixed; boundary=\"%s\"\r\n\r\n--%s\r\n",
                               unique, unique);
    append_content(message,
                   vr_json_bool(mail, "html") ? "text/html; charset=UTF-8" : "text/plain; charset=UTF-8",
                   (const guchar *)body, strlen(body));
    for (size_t i = 0; i < json_array_size(attachments); i++)
        append_attachment(message, unique, json_array_get(attachments, i));
    if (json_array_size(attachments))
        g_string_append_printf(message, "--%s--\r\n", unique);
    return g_steal_pointer(&message);
}

typedef struct {
    GString *unsent;
    const VrSmtpControl *control;
    int64_t committed_at; /* or 0 */
    GArray *sockets;      /* copies of libcurl's */
} Transfer;

static void transfer_clear(Transfer *transfer)
{
    for (guint i = 0; i < transfer->sockets->len; i++)
        vr_fd_close(g_array_index(transfer->sockets, int, i));
    g_array_unref(transfer->sockets);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transfer, transfer_clear)

static int on_socket(void *transfer, curl_socket_t socket, curlsocktype purpose)
{
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 3);
    g_array_append_val(((Transfer *)transfer)->sockets, copy);
    return CURL_SOCKOPT_OK;
}

static size_t give_message(char *buffer, size_t size, size_t count, void *data)
{
    Transfer *transfer = data;
    GString *message = transfer->unsent;
    if (message->len == 0 && !transfer->committed_at) {
        if (!transfer->control->may_commit(transfer->control->data))
            return CURL_READFUNC_ABORT;
        transfer->committed_at = vr_monotonic_ms();
    }
    size_t length = MIN(size * count, message->len);
    memcpy(buffer, message->str, length);
    g_string_erase(message, 0, (gssize)length);
    return length;
}

static int on_progress(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    const Transfer *transfer = data;
    if (!transfer->control->cancelled ||
        (transfer->committed_at && vr_monotonic_ms() - transfer->committed_at < LAST_LINE_MS))
        return 0;
    /* Or libcurl would wait for a silent server to answer its QUIT, and so would a process that is stopping.
     */
    for (guint i = 0; i < transfer->sockets->len; i++)
        shutdown(g_array_index(transfer->sockets, int, i), SHUT_RDWR);
    return 1;
}

bool vr_smtp_send(const json_t *server, const json_t *mail, const VrSmtpControl *control, GError **error)
{
    g_autoptr(Recipients) recipients = NULL;
    g_autoptr(GString) message = compose(server, mail, &recipients, error);
    if (!message)
        return false;
    g_autofree char *sender = mailbox_of(vr_json_text(server, "from"), NULL);
    const char *login = vr_json_str(server, "login");
    g_auto(Transfer) transfer = {message, control, .sockets = g_array_new(FALSE, FALSE, sizeof(int))};
    char cause[CURL_ERROR_SIZE] = "";
    g_autoptr(CURL) curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, vr_json_text(server, "url"));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_USERPWD, login);
    curl_easy_setopt(curl, CURLOPT_USE_SSL,
                     (long)(vr_json_bool(server, "isLocal") ? CURLUSESSL_NONE
                            : login                         ? CURLUSESSL_ALL
                                                            : CURLUSESSL_TRY));
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, sender);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_message);
    curl_easy_setopt(curl, CURLOPT_READDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode code = curl_easy_perform(curl);
    return code == CURLE_OK || vr_fail(error, VR_ERROR_UNAVAILABLE, "the mail was not sent: %s",
                                       *cause ? cause : curl_easy_strerror(code));
}
