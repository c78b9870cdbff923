#include "varroa/base/crypto.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <string.h>

#define NONCE_BYTES 12
#define TAG_BYTES 16

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

void vr_random_bytes(void *out, size_t length)
{
    if (RAND_bytes(out, (int)length) != 1)
        g_error("the system has no source of randomness");
}

static char *random_text(size_t length, const char *alphabet)
{
    char *text = g_malloc0(length + 1);
    vr_random_bytes(text, length);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[(unsigned char)text[i] % strlen(alphabet)];
    return text;
}

char *vr_random_hex(size_t byte_count)
{
    return random_text(2 * byte_count, "0123456789abcdef");
}

char *vr_random_word(size_t length)
{
    return random_text(length, "0123456789abcdefghjkmnpqrstvwxyz");
}

char *vr_sha256_hex(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

char *vr_hmac_hex(const VrKey *key, const char *text)
{
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key->bytes, sizeof key->bytes, text, -1);
}

VrKey vr_key_derive(const char *secret, const char *purpose)
{
    VrKey key;
    gsize length = sizeof key.bytes;
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret));
    g_hmac_update(hmac, (const guchar *)purpose, -1);
    g_hmac_get_digest(hmac, key.bytes, &length);
    return key;
}

bool vr_secret_equal(const char *a, const char *b)
{
    return a && b && strlen(a) == strlen(b) && CRYPTO_memcmp(a, b, strlen(a)) == 0;
}

/* One pass of the cipher. Encrypting fills @tag; decrypting checks it. */
static bool run_cipher(bool encrypt, const VrKey *key, const char *context, const guchar *nonce,
                       const guchar *in, size_t length, guchar *out, guchar *tag)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    int written;
    return EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, nonce, encrypt) &&
           EVP_CipherUpdate(cipher, NULL, &written, (const guchar *)context, (int)strlen(context)) &&
           EVP_CipherUpdate(cipher, out, &written, in, (int)length) &&
           (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag)) &&
           EVP_CipherFinal_ex(cipher, out + length, &written) &&
           (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag));
}

GBytes *vr_seal(const VrKey *key, const char *context, const void *plain, size_t length)
{
    guchar *sealed = g_malloc(NONCE_BYTES + length + TAG_BYTES);
    vr_random_bytes(sealed, NONCE_BYTES);
    if (!run_cipher(true, key, context, sealed, plain, length, sealed + NONCE_BYTES,
                    sealed + NONCE_BYTES + length))
        g_error("OpenSSL cannot encrypt with AES-256-GCM");
    return g_bytes_new_take(sealed, NONCE_BYTES + length + TAG_BYTES);
}

GBytes *vr_unseal(const VrKey *key, const char *context, const void *sealed, size_t length)
{
    if (length < NONCE_BYTES + TAG_BYTES)
        return NULL;
    const guchar *nonce = sealed;
    size_t plain_length = length - NONCE_BYTES - TAG_BYTES;
    g_autofree guchar *plain = g_malloc0(plain_length + 1);
    guchar tag[TAG_BYTES];
    memcpy(tag, nonce + length - TAG_BYTES, TAG_BYTES);
    if (!run_cipher(false, key, context, nonce, nonce + NONCE_BYTES, plain_length, plain, tag))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&plain), plain_length);
}

GBytes *vr_base64_decode(const char *text)
{
    size_t digits = 0, padding = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '=')
            padding++;
        else if (padding == 0 && (g_ascii_isalnum(*at) || *at == '+' || *at == '/'))
            digits++;
        else if (!g_ascii_isspace(*at))
            return NULL;
    }
    if (padding > 2 || (digits + padding) % 4 != 0)
        return NULL;
    gsize length;
    guchar *bytes = g_base64_decode(text, &length);
    return g_bytes_new_take(bytes, length);
}
