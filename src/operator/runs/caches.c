#include "caches.h"

#include "retention.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"
#include "varroa/model/run.h"
#include "varroa/store/files.h"

#define DOCUMENT_KIND "cache"
#define KEEP_MS (30 * VR_DAY)
#define MAX_PER_TEAM 2000
#define MAX_ARRIVING 200
/* The commands that share a cache may be of several branches, each with its own key. */
#define KEYS_OF_COMMANDS 4
/* Old runs' files would otherwise fill any budget in time, and leave caches none of it. */
#define ASSURED_SHARES_IN_BUDGET 4

#define AT(member) offsetof(VrSavedCache, member)

const VrMember vr_saved_cache_members[] = {
    {"id", VR_MEMBER_STRING, AT(id)},
    {"teamUid", VR_MEMBER_STRING, AT(team_uid)},
    {"jobKey", VR_MEMBER_STRING, AT(job_key)},
    {"job", VR_MEMBER_STRING, AT(job)},
    {"repository", VR_MEMBER_STRING, AT(repository)},
    {"fork", VR_MEMBER_FLAG, AT(is_forks)},
    {"protected", VR_MEMBER_FLAG, AT(is_protected)},
    {"path", VR_MEMBER_STRING, AT(path)},
    {"name", VR_MEMBER_STRING, AT(name)},
    {"key", VR_MEMBER_STRING, AT(key)},
    {"run", VR_MEMBER_STRING, AT(run)},
    {"bytes", VR_MEMBER_NUMBER, AT(bytes)},
    {"unpackedBytes", VR_MEMBER_NUMBER, AT(tar_bytes)},
    {"files", VR_MEMBER_NUMBER, AT(files)},
    {"savedAt", VR_MEMBER_TIME, AT(saved_at)},
    {"usedAt", VR_MEMBER_TIME, AT(used_at)},
    {0},
};

char *vr_saved_cache_identity(const VrSavedCache *cache)
{
    json_auto_t *parts = json_pack("[s? s? b s s?]", cache->job_key, cache->repository, cache->is_forks,
                                   cache->path, cache->name);
    return vr_json_dump(parts, JSON_COMPACT);
}

static bool is_version_of(const VrSavedCache *cache, const VrSavedCache *like)
{
    return vr_str_equal(cache->path, like->path) && vr_str_equal(cache->job_key, like->job_key) &&
           vr_str_equal(cache->repository, like->repository) && cache->is_forks == like->is_forks &&
           cache->is_protected == like->is_protected && vr_str_equal(cache->name, like->name);
}

static void cache_free(void *cache)
{
    vr_members_clear(vr_saved_cache_members, cache);
    g_free(cache);
}

void vr_caches_free(VrAccount *account)
{
    g_queue_clear_full(&account->caches, cache_free);
}

static void store(const VrAccount *account, const VrSavedCache *cache)
{
    json_auto_t *document = vr_members_encode(vr_saved_cache_members, cache);
    vr_store_put(account->op->store, DOCUMENT_KIND, cache->id, document, false);
}

void vr_caches_remove(VrAccount *account, VrSavedCache *cache)
{
    account->cache_bytes -= cache->saved_at ? cache->bytes : 0;
    vr_store_remove_file(account->op->store, VR_FILE_CACHE, cache->id);
    vr_store_put(account->op->store, DOCUMENT_KIND, cache->id, NULL, false);
    g_queue_remove(&account->caches, cache);
    cache_free(cache);
}

static int compare_use(const void *a, const void *b, void *unused)
{
    const VrSavedCache *first = a, *second = b;
    return (first->used_at < second->used_at) - (first->used_at > second->used_at);
}

bool vr_caches_load(VrOperator *op, GError **error)
{
    json_auto_t *documents = vr_store_load(op->store, DOCUMENT_KIND, error);
    for (size_t i = 0; i < json_array_size(documents); i++) {
        VrSavedCache *cache = g_new0(VrSavedCache, 1);
        vr_members_decode(vr_saved_cache_members, json_array_get(documents, i), cache);
        VrAccount *account = vr_account_of(op, cache->team_uid);
        g_queue_insert_sorted(&account->caches, cache, compare_use, NULL);
        if (cache->saved_at)
            account->cache_bytes += cache->bytes;
        else
            vr_caches_remove(account, cache);
    }
    return documents != NULL;
}

void vr_caches_expire(VrAccount *account)
{
    for (const GList *each = account->caches.head, *next; each; each = next) {
        VrSavedCache *cache = each->data;
        next = each->next;
        bool is_stale =
            cache->saved_at ? vr_wall_ms() - cache->used_at > KEEP_MS : !vr_run_find(account->op, cache->run);
        if (is_stale || !vr_account_tenant(account))
            vr_caches_remove(account, cache);
    }
}

void vr_caches_forget(VrOperator *op, const char *team_uid, const char *job_key)
{
    VrAccount *account = vr_account_of(op, team_uid);
    for (const GList *each = account->caches.head, *next; each; each = next) {
        VrSavedCache *cache = each->data;
        next = each->next;
        if (!job_key || vr_str_equal(cache->job_key, job_key))
            vr_caches_remove(account, cache);
    }
}

/* --- Room. */

/* What the team's caches may hold together, beside @wanted more bytes of other things. */
static int64_t allowance(const VrAccount *account, int64_t wanted)
{
    int64_t budget = vr_account_budget(account);
    int64_t unused = budget - (vr_account_used(account) - account->cache_bytes) - wanted;
    return MAX(unused, MIN(budget / ASSURED_SHARES_IN_BUDGET, vr_account_room(account) - wanted));
}

/* The forks' go first, so that nobody outside the team can push the team's own out. */
static VrSavedCache *next_to_go(const VrAccount *account)
{
    VrSavedCache *idlest = NULL;
    for (const GList *each = account->caches.tail; each; each = each->prev) {
        VrSavedCache *cache = each->data;
        if (cache->saved_at && cache->is_forks)
            return cache;
        idlest = idlest ?: cache->saved_at ? cache : NULL;
    }
    return idlest;
}

static bool holds_too_much(const VrAccount *account, int64_t wanted)
{
    /* What can never fit is refused, and must cost no cache. */
    int64_t most = allowance(account, wanted <= vr_account_room(account) ? wanted : 0);
    return account->cache_bytes > most || account->owed_bytes > 0 || account->caches.length > MAX_PER_TEAM;
}

void vr_caches_shed(VrAccount *account, int64_t wanted)
{
    for (VrSavedCache *cache;
         account->cache_bytes > 0 && holds_too_much(account, wanted) && (cache = next_to_go(account));) {
        account->owed_bytes = MAX(account->owed_bytes - cache->bytes, 0);
        vr_caches_remove(account, cache);
    }
}

/* Room is made only for one that has all arrived, so that one that is too large costs no other. */
static bool check_room(const VrAccount *account, const VrSavedCache *arriving, int64_t bytes, GError **error)
{
    int64_t room = allowance(account, 0);
    for (const GList *each = account->caches.head; each; each = each->next) {
        const VrSavedCache *other = each->data;
        bool is_rival = !other->saved_at && other->is_forks == arriving->is_forks;
        if (other != arriving && (is_rival || (arriving->is_forks && !other->is_forks)))
            room -= other->bytes;
    }
    if (bytes <= room)
        return true;
    g_autofree char *left = vr_size_text(MAX(room, 0)), *budget = vr_size_text(vr_account_budget(account));
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "team %s's storage budget of %s has only %s for it; cache less, or have the Team's "
                   "spec.pipelines.retention.maxStorage raised",
                   account->team_name, budget, left);
}

/* --- Using and saving. */

VrSavedCache *vr_caches_with_id(const VrAccount *account, const char *id)
{
    for (const GList *each = account->caches.head; each; each = each->next) {
        if (vr_str_equal(((const VrSavedCache *)each->data)->id, id))
            return each->data;
    }
    return NULL;
}

static void put_first(VrAccount *account, VrSavedCache *cache)
{
    cache->used_at = vr_wall_ms();
    g_queue_remove(&account->caches, cache);
    g_queue_push_head(&account->caches, cache);
}

const VrSavedCache *vr_caches_use(VrAccount *account, const VrSavedCache *like)
{
    for (const GList *each = account->caches.head; each; each = each->next) {
        VrSavedCache *cache = each->data;
        if (!cache->saved_at || !is_version_of(cache, like) ||
            (like->key && !vr_str_equal(cache->key, like->key)))
            continue;
        /* A build need not wait for a write that would only move this by minutes. */
        bool is_news = vr_wall_ms() / VR_HOUR != cache->used_at / VR_HOUR;
        put_first(account, cache);
        if (is_news)
            store(account, cache);
        return cache;
    }
    return NULL;
}

const VrSavedCache *vr_caches_begin(VrAccount *account, const VrSavedCache *like, GError **error)
{
    unsigned arriving = 0;
    for (const GList *each = account->caches.head, *next; each; each = next) {
        VrSavedCache *other = each->data;
        next = each->next;
        if (!other->saved_at && vr_str_equal(other->run, like->run) && other->saver == like->saver)
            vr_caches_remove(account, other);
        else
            arriving += !other->saved_at && other->is_forks == like->is_forks;
    }
    if (arriving >= MAX_ARRIVING) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "team %s is saving its limit of %d caches at once",
                account->team_name, MAX_ARRIVING);
        return NULL;
    }
    VrSavedCache *cache = g_memdup2(like, sizeof *like);
    vr_members_own(vr_saved_cache_members, cache);
    cache->id = vr_run_id_new();
    put_first(account, cache);
    /* So that a later process removes its file. */
    store(account, cache);
    return cache;
}

typedef struct {
    VrCall *call;
    char *team_uid, *id;
    int64_t end;
} Piece;

static void on_piece_written(void *data, const GError *fault)
{
    g_autofree Piece *piece = data;
    g_autofree char *team_uid = piece->team_uid, *id = piece->id;
    VrSavedCache *cache = vr_caches_with_id(vr_account_of(piece->call->op, team_uid), id);
    if (fault) {
        vr_call_fail(piece->call, fault, NULL);
        return;
    }
    if (cache && !cache->saved_at)
        cache->bytes = piece->end;
    vr_call_acknowledge(piece->call);
}

bool vr_caches_append(VrAccount *account, VrSavedCache *cache, VrCall *call, int64_t offset, GError **error)
{
    int64_t length = vr_request_body(call->request)->len;
    if (offset + length <= cache->bytes)
        return vr_call_acknowledge(call); /* a repeat */
    if (cache->saved_at || offset != cache->bytes)
        return vr_fail(error, VR_ERROR_INVALID, "the cache does not go on from that byte");
    if (!check_room(account, cache, offset + length, error)) {
        vr_caches_remove(account, cache);
        return false;
    }
    if (!vr_store_check_not_writing(account->op->store, VR_FILE_CACHE, cache->id, error))
        return false;
    g_autoptr(GBytes) bytes = vr_request_share_body(call->request);
    Piece *piece = g_new(Piece, 1);
    *piece = (Piece){call, g_strdup(account->team_uid), g_strdup(cache->id), offset + length};
    vr_store_write_file(account->op->store, VR_FILE_CACHE, cache->id, offset, bytes, on_piece_written, piece);
    return true;
}

void vr_caches_commit(VrAccount *account, VrSavedCache *cache)
{
    unsigned keys = 1, most_keys = cache->job_key ? 1 : KEYS_OF_COMMANDS;
    for (const GList *each = account->caches.head, *next; each; each = next) {
        VrSavedCache *other = each->data;
        next = each->next;
        if (other->saved_at && is_version_of(other, cache) &&
            (vr_str_equal(other->key, cache->key) || ++keys > most_keys))
            vr_caches_remove(account, other);
    }
    put_first(account, cache);
    cache->saved_at = cache->used_at;
    account->cache_bytes += cache->bytes;
    store(account, cache);
    vr_caches_shed(account, 0);
    vr_retention_review(account);
}
