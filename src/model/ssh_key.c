#include "varroa/model/ssh_key.h"

#include <string.h>

#define OPENSSH_BEGIN "-----BEGIN OPENSSH PRIVATE KEY-----"
#define OPENSSH_MAGIC "openssh-key-v1"
#define MAX_ROUNDS 1000 /* ssh-keygen's default is 16; each costs about ten milliseconds at every login */

typedef struct {
    const guchar *at, *end;
} Cursor;

static uint32_t take_number(Cursor *cursor)
{
    uint32_t value = 0;
    for (int i = 0; i < 4 && cursor->at < cursor->end; i++)
        value = value << 8 | *cursor->at++;
    return value;
}

static Cursor take_string(Cursor *cursor)
{
    size_t length = take_number(cursor);
    Cursor inside = {cursor->at, cursor->at + MIN(length, (size_t)(cursor->end - cursor->at))};
    cursor->at = inside.end;
    return inside;
}

/* The rounds of key derivation that an OpenSSH-format key asks for: 0 if it is not encrypted. */
static uint32_t derivation_rounds(const char *pem)
{
    if (!g_str_has_prefix(pem, OPENSSH_BEGIN))
        return 0;
    const char *body = pem + strlen(OPENSSH_BEGIN);
    g_autofree char *encoded = g_strndup(body, strcspn(body, "-"));
    gsize length;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    if (length < sizeof OPENSSH_MAGIC || memcmp(bytes, OPENSSH_MAGIC, sizeof OPENSSH_MAGIC) != 0)
        return 0;

    Cursor cursor = {bytes + sizeof OPENSSH_MAGIC, bytes + length};
    take_string(&cursor); /* the cipher */
    take_string(&cursor); /* the derivation's name */
    Cursor options = take_string(&cursor);
    take_string(&options); /* the salt */
    return take_number(&options);
}

const char *vr_ssh_key_find(const char *text)
{
    for (const char *at = text; (at = strstr(at, "-----BEGIN ")); at += strcspn(at, "\n")) {
        if (g_strstr_len(at, (gssize)strcspn(at, "\n"), "PRIVATE KEY-----"))
            return at;
    }
    return NULL;
}

bool vr_ssh_key_is_encrypted(const char *pem)
{
    return derivation_rounds(pem) > 0 || strstr(pem, ",ENCRYPTED") || strstr(pem, " ENCRYPTED PRIVATE");
}

static const char *unreadable_hint(const char *text)
{
    if (strstr(text, "PuTTY-User-Key-File"))
        return "it is in PuTTY's format, so export it from PuTTYgen as an OpenSSH key";
    if (g_str_has_prefix(text, "ssh-") || g_str_has_prefix(text, "ecdsa-") || strstr(text, "PUBLIC KEY"))
        return "it is a public key, so use the file without .pub";
    return "give a whole Ed25519, ECDSA or RSA private key, in OpenSSH or PEM form";
}

ssh_key vr_ssh_key_read(const char *pem, const char *passphrase, GError **error)
{
    uint32_t rounds = derivation_rounds(pem);
    bool encrypted = vr_ssh_key_is_encrypted(pem);
    ssh_key key = NULL;

    if (rounds > MAX_ROUNDS)
        vr_fail(error, VR_ERROR_INVALID,
                "the Secret's privateKey asks for more than %d rounds of key derivation; lower them with "
                "ssh-keygen -p -a 100",
                MAX_ROUNDS);
    else if (encrypted && !passphrase)
        vr_fail(error, VR_ERROR_INVALID,
                "the Secret's privateKey is encrypted; add its passphrase under the key \"passphrase\"");
    else if (vr_ssh_key_find(pem) &&
             ssh_pki_import_privkey_base64(pem, passphrase ?: "", NULL, NULL, &key) == SSH_OK)
        g_assert(key != NULL);
    else if (encrypted)
        vr_fail(error, VR_ERROR_INVALID,
                "wrong passphrase: the Secret's passphrase does not open its privateKey");
    else
        vr_fail(error, VR_ERROR_INVALID, "the Secret's privateKey is unreadable; %s", unreadable_hint(pem));
    return key;
}

char *vr_ssh_key_line(ssh_key key)
{
    char *encoded = NULL;
    if (ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return NULL;
    char *line = g_strconcat(ssh_key_type_to_char(ssh_key_type(key)), " ", encoded, NULL);
    ssh_string_free_char(encoded);
    return line;
}
