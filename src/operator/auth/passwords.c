#include "passwords.h"

#include <openssl/evp.h>
#include <string.h>

#include "varroa/base/text.h"
#include "varroa/base/workers.h"

#define SHORTEST_PASSWORD 8
/* "scrypt$LOG2_N$R$P$SALT$KEY". These costs take 32 MiB. */
#define NEW_COSTS "scrypt$15$8$3$"
#define MAX_MEMORY_BYTES ((uint64_t)256 << 20)
#define HASHES_AT_ONCE 2

bool vr_check_password(const char *text, GError **error)
{
    return g_utf8_strlen(text, -1) >= SHORTEST_PASSWORD ||
           vr_fail(error, VR_ERROR_INVALID, "must have at least %d characters", SHORTEST_PASSWORD);
}

char *vr_password_hash(const char *password, const char *like)
{
    g_autofree char *salt = vr_random_hex(16), *fresh = g_strconcat(NEW_COSTS, salt, "$", NULL);
    g_auto(GStrv) parts = g_strsplit(like ?: fresh, "$", -1);
    int64_t log_n, r, p;
    if (g_strv_length(parts) != 6 || !vr_str_equal(parts[0], "scrypt") ||
        !vr_text_to_int(parts[1], 1, 20, &log_n) || !vr_text_to_int(parts[2], 1, 32, &r) ||
        !vr_text_to_int(parts[3], 1, 16, &p))
        return NULL;
    /* Keyboards differ in how they compose a letter. */
    char *plain = g_utf8_normalize(password, -1, G_NORMALIZE_NFKC);
    unsigned char key[32];
    bool hashed =
        plain && EVP_PBE_scrypt(plain, strlen(plain), (const unsigned char *)parts[4], strlen(parts[4]),
                                (uint64_t)1 << log_n, r, p, MAX_MEMORY_BYTES, key, sizeof key);
    vr_secret_free(plain);
    if (!hashed)
        return NULL;
    g_free(parts[5]);
    parts[5] = g_base64_encode(key, sizeof key);
    return g_strjoinv("$", parts);
}

typedef struct {
    char *password, *like, *hash;
    VrHashCallback done;
    void *data;
} Hashing;

static void work(void *data)
{
    Hashing *hashing = data;
    hashing->hash = vr_password_hash(hashing->password, hashing->like);
}

static void finish(void *data)
{
    g_autofree Hashing *hashing = data;
    hashing->done(hashing->data, hashing->hash);
    vr_secret_free(hashing->password);
    g_free(hashing->like);
    g_free(hashing->hash);
}

void vr_password_hash_later(VrLoop *loop, const char *password, const char *like, VrHashCallback done,
                            void *data)
{
    Hashing *hashing = g_new(Hashing, 1);
    *hashing = (Hashing){g_strdup(password), g_strdup(like), NULL, done, data};
    vr_work_submit(loop, &(VrWorkClaim){"password", "", "scrypt", HASHES_AT_ONCE}, work, finish, hashing);
}

typedef struct {
    VrCall *call; /* NULL once abandoned */
    json_t *body;
    VrHashHandler handler;
} Waiting;

static void on_abandoned(void *waiting)
{
    ((Waiting *)waiting)->call = NULL;
}

static void on_hashed(void *data, const char *hash)
{
    g_autofree Waiting *waiting = data;
    json_auto_t *body = waiting->body;
    VrCall *call = waiting->call;
    g_autoptr(GError) error = NULL;
    if (!call)
        return;
    vr_call_unpark(call);
    if (!hash)
        vr_fail(&error, VR_ERROR_FAILED, "the server could not hash the password; it may be short of memory");
    if (!hash || !waiting->handler(call, hash, body, &error))
        vr_call_fail(call, error, NULL);
}

bool vr_call_hash_password(VrCall *call, const char *password, json_t *body, VrHashHandler handler)
{
    Waiting *waiting = g_new(Waiting, 1);
    *waiting = (Waiting){call, json_incref(body), handler};
    vr_call_park(call, on_abandoned, NULL, waiting);
    vr_password_hash_later(call->op->loop, password, NULL, on_hashed, waiting);
    return true;
}
