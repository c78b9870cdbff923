#include "serving_secret.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "varroa/base/address.h"
#include "varroa/base/crypto.h"

#define RENEWAL_DAYS 180 /* before the end */

typedef struct {
    const char *certificate, *key;
} Keys;

static const Keys authority_keys = {"ca.crt", "ca.key"}, server_keys = {"tls.crt", "tls.key"};

static const char *encoded_value(const json_t *secret, const char *key)
{
    return json_string_value(json_object_get(json_object_get(secret, "data"), key)) ?: "";
}

static BIO *open_value(const json_t *secret, const char *key)
{
    g_autoptr(GBytes) bytes = vr_base64_decode(encoded_value(secret, key));
    BIO *pem = BIO_new(BIO_s_secmem());
    if (bytes)
        BIO_write(pem, g_bytes_get_data(bytes, NULL), (int)g_bytes_get_size(bytes));
    return pem;
}

/* Either half is NULL if it cannot be read. */
static VrKeyPair read_pair(const json_t *secret, const Keys *keys)
{
    g_autoptr(BIO) certificate = open_value(secret, keys->certificate);
    g_autoptr(BIO) key = open_value(secret, keys->key);
    return (VrKeyPair){PEM_read_bio_X509(certificate, NULL, NULL, NULL),
                       PEM_read_bio_PrivateKey(key, NULL, NULL, "")};
}

static void put_value(json_t *secret, const char *key, BIO *pem)
{
    char *bytes;
    long length = BIO_get_mem_data(pem, &bytes);
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, (gsize)length);
    if (!json_is_object(json_object_get(secret, "data")))
        json_object_set_new(secret, "data", json_object());
    json_object_set_new(json_object_get(secret, "data"), key, json_string(encoded));
}

static void write_pair(json_t *secret, const Keys *keys, const VrKeyPair *pair)
{
    g_autoptr(BIO) certificate = BIO_new(BIO_s_mem());
    g_autoptr(BIO) key = BIO_new(BIO_s_secmem());
    PEM_write_bio_X509(certificate, pair->certificate);
    PEM_write_bio_PrivateKey(key, pair->key, NULL, NULL, 0, NULL, NULL);
    put_value(secret, keys->certificate, certificate);
    put_value(secret, keys->key, key);
}

static bool will_last(const VrKeyPair *pair)
{
    int days, seconds;
    return pair->certificate && pair->key && X509_check_private_key(pair->certificate, pair->key) == 1 &&
           X509_cmp_current_time(X509_get0_notBefore(pair->certificate)) < 0 &&
           ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(pair->certificate)) &&
           days >= RENEWAL_DAYS;
}

static bool names_all(X509 *certificate, const char *const *hosts)
{
    for (; *hosts; hosts++) {
        VrAddress address;
        if ((vr_address_parse(*hosts, &address) ? X509_check_ip_asc(certificate, *hosts, 0)
                                                : X509_check_host(certificate, *hosts, 0, 0, NULL)) != 1)
            return false;
    }
    return true;
}

bool vr_serving_secret_renew(json_t *secret, const char *const *hosts)
{
    g_auto(VrKeyPair) authority = read_pair(secret, &authority_keys);
    g_auto(VrKeyPair) server = read_pair(secret, &server_keys);
    if (!will_last(&authority) || !X509_check_ca(authority.certificate)) {
        vr_key_pair_clear(&authority);
        authority = vr_key_pair_for_authority();
        write_pair(secret, &authority_keys, &authority);
    }
    bool is_sound = will_last(&server) && X509_verify(server.certificate, authority.key) == 1 &&
                    names_all(server.certificate, hosts);
    ERR_clear_error();
    if (is_sound)
        return false;
    g_auto(VrKeyPair) issued = vr_key_pair_for_server(&authority, hosts);
    write_pair(secret, &server_keys, &issued);
    return true;
}

VrKeyPair vr_serving_secret_pair(const json_t *secret)
{
    return read_pair(secret, &server_keys);
}

const char *vr_serving_secret_bundle(const json_t *secret)
{
    return encoded_value(secret, authority_keys.certificate);
}
