#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <openssl/pem.h>

#include "support.h"
#include "varroa/base/authority.h"
#include "varroa/base/file.h"
#include "varroa/base/identity.h"

static char *directory;

static void set_up(void)
{
    cr_redirect_stderr();
    directory = g_dir_make_tmp("varroa-XXXXXX", NULL);
}

static void tear_down(void)
{
    vr_directory_remove(directory);
}

TestSuite(identity, .init = set_up, .fini = tear_down);

/* The key that a client meets, if it pins @fingerprint and its clock says @now_ms. NULL if it refuses. */
static char *shake_hands(SSL_CTX *server_context, const char *fingerprint, int64_t now_ms)
{
    g_autoptr(SSL_CTX) client_context = vr_tls_client(&(VrTrust){.fingerprint = fingerprint});
    X509_VERIFY_PARAM_set_time(SSL_CTX_get0_param(client_context), now_ms / VR_SECOND);
    SSL *client = SSL_new(client_context), *server = SSL_new(server_context);
    BIO *near, *far;
    BIO_new_bio_pair(&near, 0, &far, 0);
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    for (int flight = 0; flight < 2; flight++) {
        SSL_connect(client);
        SSL_accept(server);
    }
    char *pin = SSL_is_init_finished(client) ? vr_tls_key_pin(SSL_get0_peer_certificate(client)) : NULL;
    SSL_free(client);
    SSL_free(server);
    return pin;
}

Test(identity, a_generated_certificate_renews_under_the_same_pins)
{
    g_autoptr(VrIdentity) identity = vr_identity_generate(directory, LIST("ci.example"), NULL);
    g_autoptr(SSL_CTX) context = vr_identity_context(identity);
    g_autofree char *fingerprint = vr_identity_fingerprint(identity), *pin = vr_identity_key_pin(identity);
    int64_t now = vr_wall_ms();
    cr_assert_not(vr_identity_review(identity, now + VR_HOUR));
    vr_directory_remove(directory);

    /* Past its end, and then with the clock put right. */
    const int64_t times[] = {now + 900 * VR_DAY, now};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        cr_assert_null(shake_hands(context, fingerprint, times[i]));
        cr_assert(vr_identity_review(identity, times[i]));
        g_autofree char *met = shake_hands(context, fingerprint, times[i]);
        cr_assert_str_eq(met, pin);
    }
}

static void write_pair(const char *path, int64_t issued_at)
{
    g_autoptr(VrAuthority) authority = vr_authority_open(directory, NULL);
    g_autoptr(SSL_CTX) pair = vr_authority_issue(authority, LIST(NULL), issued_at, NULL);
    g_autoptr(BIO) file = BIO_new_file(path, "w");
    PEM_write_bio_X509(file, SSL_CTX_get0_certificate(pair));
    PEM_write_bio_PrivateKey(file, SSL_CTX_get0_privatekey(pair), NULL, NULL, 0, NULL, NULL);
}

Test(identity, a_given_certificate_is_taken_up_only_while_it_is_valid)
{
    g_autofree char *path = g_build_filename(directory, "both.pem", NULL);
    int64_t now = vr_wall_ms();
    write_pair(path, now);
    g_autoptr(VrIdentity) identity = vr_identity_from_files(path, path, NULL);
    cr_assert_not(vr_identity_review(identity, now));
    write_pair(path, now - 900 * VR_DAY);
    cr_assert_not(vr_identity_review(identity, now));
    write_pair(path, now + 5 * VR_DAY);
    cr_assert_not(vr_identity_review(identity, now));
    cr_assert(vr_identity_review(identity, now + 5 * VR_DAY));
}
