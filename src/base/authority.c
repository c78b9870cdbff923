#include "varroa/base/authority.h"

#include <ifaddrs.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"

#define AUTHORITY_DAYS 7300
#define SERVER_DAYS 825 /* the longest that Apple's systems accept */

static void add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

/* An unsigned certificate; a NULL @issuer means itself. */
static X509 *new_certificate(const char *common_name, EVP_PKEY *key, X509 *issuer, int64_t now_ms, int days)
{
    time_t now = now_ms / VR_SECOND;
    X509 *certificate = X509_new();
    uint64_t serial;
    vr_random_bytes(&serial, sizeof serial);
    issuer = issuer ?: certificate;

    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1);
    /* Valid since yesterday, for runners whose clocks are behind. */
    X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, &now);
    X509_time_adj_ex(X509_getm_notAfter(certificate), days - 1, 0, &now);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                               (const unsigned char *)common_name, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
    X509_set_pubkey(certificate, key);
    add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
    add_extension(certificate, issuer, NID_authority_key_identifier, "keyid:always");
    return certificate;
}

static bool save(const char *path, BIO *pem, int mode, GError **error)
{
    char *bytes;
    long length = BIO_get_mem_data(pem, &bytes);
    return vr_file_write(path, bytes, (size_t)length, mode, error);
}

void vr_key_pair_clear(VrKeyPair *pair)
{
    g_clear_pointer(&pair->certificate, X509_free);
    g_clear_pointer(&pair->key, EVP_PKEY_free);
}

VrKeyPair vr_key_pair_for_authority(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    g_autofree char *suffix = vr_random_word(8);
    g_autofree char *name = g_strconcat("Varroa CA ", suffix, NULL);
    X509 *certificate = new_certificate(name, key, NULL, vr_wall_ms(), AUTHORITY_DAYS);
    add_extension(certificate, certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    add_extension(certificate, certificate, NID_key_usage, "critical,keyCertSign,cRLSign");
    X509_sign(certificate, key, EVP_sha256());
    return (VrKeyPair){certificate, key};
}

static bool create_authority(const char *certificate_path, const char *key_path, GError **error)
{
    g_auto(VrKeyPair) authority = vr_key_pair_for_authority();
    g_autoptr(BIO) key_pem = BIO_new(BIO_s_secmem());
    g_autoptr(BIO) certificate_pem = BIO_new(BIO_s_mem());
    PEM_write_bio_PrivateKey(key_pem, authority.key, NULL, NULL, 0, NULL, NULL);
    PEM_write_bio_X509(certificate_pem, authority.certificate);
    /* The certificate goes last: its presence says that both are whole. */
    return save(key_path, key_pem, 0600, error) && save(certificate_path, certificate_pem, 0644, error);
}

static void add_name(GENERAL_NAMES *names, const char *host)
{
    VrAddress address;
    GENERAL_NAME *name =
        a2i_GENERAL_NAME(NULL, NULL, NULL, vr_address_parse(host, &address) ? GEN_IPADD : GEN_DNS, host, 0);
    if (name)
        sk_GENERAL_NAME_push(names, name);
}

static void add_own_names(GENERAL_NAMES *names)
{
    add_name(names, "localhost");
    add_name(names, g_get_host_name());

    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        VrAddress address;
        if (interface->ifa_addr && vr_address_from_socket(interface->ifa_addr, &address)) {
            g_autofree char *text = vr_address_format(&address);
            add_name(names, text);
        }
    }
    freeifaddrs(interfaces);
}

/* It is not signed yet. */
static X509 *new_server_certificate(EVP_PKEY *key, X509 *authority, const char *const *hosts, int64_t now_ms,
                                    bool for_this_machine)
{
    X509 *certificate = new_certificate("Varroa server", key, authority, now_ms, SERVER_DAYS);
    add_extension(certificate, authority, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(certificate, authority, NID_key_usage, "critical,digitalSignature");
    add_extension(certificate, authority, NID_ext_key_usage, "serverAuth");
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    for (; *hosts; hosts++)
        add_name(names, *hosts);
    if (for_this_machine)
        add_own_names(names);
    X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0);
    GENERAL_NAMES_free(names);
    return certificate;
}

VrKeyPair vr_key_pair_for_server(const VrKeyPair *authority, const char *const *hosts)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = new_server_certificate(key, authority->certificate, hosts, vr_wall_ms(), false);
    X509_sign(certificate, authority->key, EVP_sha256());
    return (VrKeyPair){certificate, key};
}

/* Kept from one start to the next, so that a client that cannot pin an authority can pin this. */
static EVP_PKEY *load_server_key(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "server.key", NULL);
    g_autoptr(BIO) stored = BIO_new_file(path, "r");
    g_autoptr(EVP_PKEY) key = stored ? PEM_read_bio_PrivateKey(stored, NULL, NULL, "") : NULL;
    ERR_clear_error();
    if (stored && !key)
        vr_fail(error, VR_ERROR_INVALID, "%s holds no PEM private key; replace or remove it", path);
    if (stored)
        return g_steal_pointer(&key);
    g_autoptr(BIO) pem = BIO_new(BIO_s_secmem());
    key = EVP_EC_gen("P-256");
    PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    return save(path, pem, 0600, error) ? g_steal_pointer(&key) : NULL;
}

struct VrAuthority {
    SSL_CTX *own; /* its certificate and key */
    EVP_PKEY *server_key;
};

void vr_authority_free(VrAuthority *authority)
{
    if (!authority)
        return;
    SSL_CTX_free(authority->own);
    EVP_PKEY_free(authority->server_key);
    g_free(authority);
}

VrAuthority *vr_authority_open(const char *directory, GError **error)
{
    g_autofree char *certificate_path = g_build_filename(directory, "ca.crt", NULL);
    g_autofree char *key_path = g_build_filename(directory, "ca.key", NULL);
    if (!g_file_test(certificate_path, G_FILE_TEST_EXISTS) &&
        !create_authority(certificate_path, key_path, error))
        return NULL;
    g_autoptr(VrAuthority) authority = g_new0(VrAuthority, 1);
    authority->own = vr_tls_server_from_files(certificate_path, key_path, error);
    authority->server_key = authority->own ? load_server_key(directory, error) : NULL;
    return authority->server_key ? g_steal_pointer(&authority) : NULL;
}

X509 *vr_authority_certificate(const VrAuthority *authority)
{
    return SSL_CTX_get0_certificate(authority->own);
}

SSL_CTX *vr_authority_issue(const VrAuthority *authority, const char *const *names, int64_t now_ms,
                            GError **error)
{
    X509 *issuer = vr_authority_certificate(authority);
    g_autoptr(X509) certificate = new_server_certificate(authority->server_key, issuer, names, now_ms, true);

    /* The authority travels in the chain, so that its fingerprint is all a client needs. */
    g_autoptr(SSL_CTX) context = vr_tls_server_new();
    if (!X509_sign(certificate, SSL_CTX_get0_privatekey(authority->own), EVP_sha256()) ||
        !SSL_CTX_use_certificate(context, certificate) ||
        !SSL_CTX_use_PrivateKey(context, authority->server_key) ||
        !SSL_CTX_add1_chain_cert(context, issuer)) {
        vr_fail(error, VR_ERROR_FAILED, "cannot issue a certificate with ca.key: %s", vr_tls_last_error());
        return NULL;
    }
    return g_steal_pointer(&context);
}
