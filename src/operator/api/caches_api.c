/* Builds' caches: a cell finds, fetches and saves them for its runs, and people list and clear them. */
#include "cache_scopes.h"
#include "operator/jobs/jobs.h"
#include "routes.h"
#include "team_lists.h"
#include "varroa/base/text.h"
#include "varroa/model/cache.h"

/* --- For a cell. */

typedef struct {
    VrRun *run;
    VrAccount *account;
    VrCacheScopes scopes; /* each with the path, name and key that were asked for */
} Question;

static void question_clear(Question *question)
{
    vr_cache_scopes_clear(&question->scopes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Question, question_clear)

static VrAccount *account_of_run(const VrCall *call, VrRun **run, GError **error)
{
    int64_t offset = 0;
    *run = vr_call_reported_run(call, &offset, error);
    return *run ? vr_account_of(call->op, (*run)->team_uid) : NULL;
}

static bool read_question(const VrCall *call, Question *question, GError **error)
{
    static const VrField fields[] = {
        {"path", VR_FIELD_STRING, "The directory.", .required = true, .max_bytes = VR_CACHE_MAX_NAME},
        {"name", VR_FIELD_STRING, "What tells it from others of that path.", .max_bytes = VR_CACHE_MAX_NAME},
        {"key", VR_FIELD_STRING, "The digest of its key files.", .max_bytes = 64},
        {"asker", VR_FIELD_STRING, "The same each time that one step asks."},
        {"defaultBranch", VR_FIELD_STRING, "Whose to fall back on."},
        {0},
    };
    question->account = account_of_run(call, &question->run, error);
    json_auto_t *body = question->account ? vr_call_json(call, error) : NULL;
    json_auto_t *request = body ? vr_schema_check(fields, body, error) : NULL;
    if (!request)
        return false;
    question->scopes = vr_cache_scopes_of(question->run, vr_json_str(request, "defaultBranch"));
    for (size_t i = 0; i < question->scopes.count; i++) {
        VrSavedCache *like = &question->scopes.scopes[i];
        like->path = g_strdup(vr_json_str(request, "path"));
        like->name = g_strdup(vr_json_str(request, "name"));
        like->saver = g_str_hash(vr_json_text(request, "asker"));
        like->key = g_strdup(vr_json_str(request, "key"));
    }
    return true;
}

static bool reply_to_cell(VrCall *call, const VrSavedCache *cache)
{
    json_auto_t *reply = cache ? vr_members_encode(vr_saved_cache_members, cache) : json_object();
    g_autofree char *identity = cache ? vr_saved_cache_identity(cache) : NULL;
    vr_json_put_str(reply, "identity", identity);
    vr_call_reply(call, 200, reply);
    return true;
}

static bool handle_find(VrCall *call, GError **error)
{
    g_auto(Question) question = {0};
    if (!read_question(call, &question, error))
        return false;
    const VrSavedCache *found = NULL;
    for (size_t i = 0; !found && i < question.scopes.count; i++)
        found = vr_caches_use(question.account, &question.scopes.scopes[i]);
    return reply_to_cell(call, found);
}

static bool handle_begin(VrCall *call, GError **error)
{
    g_auto(Question) question = {0};
    if (!read_question(call, &question, error))
        return false;
    if (question.run->job && question.run->job->forgotten)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "its job has been deleted");
    VrSavedCache *own = &question.scopes.scopes[0];
    own->team_uid = g_strdup(question.run->team_uid);
    own->run = g_strdup(question.run->id);
    const VrSavedCache *cache = vr_caches_begin(question.account, own, error);
    return cache && reply_to_cell(call, cache);
}

static bool handle_forget(VrCall *call, GError **error)
{
    g_auto(Question) question = {0};
    if (!read_question(call, &question, error))
        return false;
    if (question.scopes.scopes[0].job_key)
        vr_caches_forget(call->op, question.run->team_uid, question.scopes.scopes[0].job_key);
    return reply_to_cell(call, NULL);
}

/* A run reads what has been saved for its team, and writes only what it began. */
static VrSavedCache *find_named(const VrCall *call, VrAccount **account, GError **error)
{
    VrRun *run;
    *account = account_of_run(call, &run, error);
    if (!*account)
        return NULL;
    VrSavedCache *cache = vr_caches_with_id(*account, call->params->pdata[1]);
    if (cache &&
        (vr_request_is_read(call->request) ? cache->saved_at > 0 : vr_str_equal(cache->run, run->id)))
        return cache;
    vr_fail(error, VR_ERROR_NOT_FOUND, "the server no longer has it");
    return NULL;
}

static bool handle_send(VrCall *call, GError **error)
{
    VrAccount *account;
    int64_t at = 0;
    const VrSavedCache *cache = find_named(call, &account, error);
    if (!cache || !vr_call_query_int(call, "at", 0, cache->bytes, &at, error))
        return false;
    vr_call_send_file(call, VR_FILE_CACHE, cache->id, at, cache->bytes, NULL);
    return true;
}

static bool handle_append(VrCall *call, GError **error)
{
    VrAccount *account;
    int64_t at = 0;
    VrSavedCache *cache = find_named(call, &account, error);
    return cache && vr_call_query_int(call, "at", 0, INT64_MAX / 2, &at, error) &&
           vr_caches_append(account, cache, call, at, error);
}

static bool handle_commit(VrCall *call, GError **error)
{
    VrAccount *account;
    VrSavedCache *cache = find_named(call, &account, error);
    json_auto_t *totals = cache ? vr_call_json(call, error) : NULL;
    if (!totals)
        return false;
    if (cache->bytes == 0 || cache->bytes != vr_json_int(totals, "bytes"))
        return vr_fail(error, VR_ERROR_INVALID, "it has not all arrived");
    if (!cache->saved_at) {
        cache->tar_bytes = vr_json_int(totals, "unpackedBytes");
        cache->files = vr_json_int(totals, "files");
        vr_caches_commit(account, cache);
    }
    return reply_to_cell(call, NULL);
}

/* --- For people. */

static bool passes(const VrCall *call, const char *parameter, const char *value)
{
    const char *wanted = vr_request_query(call->request, parameter);
    return !wanted || vr_str_equal(wanted, value);
}

static void list_team(VrCall *call, const json_t *team, json_t *items)
{
    const VrAccount *account = vr_account_of(call->op, vr_object_uid(team));
    for (const GList *each = account->caches.head; each; each = each->next) {
        const VrSavedCache *cache = each->data;
        if (!cache->saved_at || !passes(call, "job", cache->job) || !passes(call, "directory", cache->path) ||
            !passes(call, "cache", cache->id))
            continue;
        json_t *view = vr_members_encode(vr_saved_cache_members, cache);
        json_object_del(view, "teamUid");
        json_object_del(view, "jobKey");
        vr_json_put_str(view, "tenant", vr_object_name(team));
        json_array_append_new(items, view);
    }
}

static bool handle_list(VrCall *call, GError **error)
{
    return vr_call_list_by_team(call, list_team, error);
}

static bool handle_clear(VrCall *call, GError **error)
{
    const json_t *team = vr_call_team(call, vr_request_query(call->request, "tenant"), error);
    if (!team)
        return false;
    json_auto_t *reply = json_pack("{s[]}", "items");
    json_t *items = json_object_get(reply, "items");
    VrAccount *account = vr_account_of(call->op, vr_object_uid(team));
    list_team(call, team, items);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *id = vr_json_text(json_array_get(items, i), "id");
        vr_audit(call, "delete", "Cache", id, vr_object_name(team));
        vr_caches_remove(account, vr_caches_with_id(account, id));
    }
    vr_call_reply(call, 200, reply);
    return true;
}

const VrRoute vr_cache_routes[] = {
    {"GET",
     "/api/v1/caches",
     VR_ROLE_PEOPLE,
     handle_list,
     {"listCaches", "List builds' caches, each team's latest used first", .answer = "CacheList",
      .query = "tenant job directory cache"}},
    {"DELETE",
     "/api/v1/caches",
     VR_ROLE_BUILDERS,
     handle_clear,
     {"clearCaches", "Remove a team's caches, and list what went", .answer = "CacheList",
      .query = "tenant job directory cache"}},
    {"POST", "/api/v1/roles/cell/runs/{run}/find-cache", VR_ROLE_CELL, handle_find},
    {"POST", "/api/v1/roles/cell/runs/{run}/forget-caches", VR_ROLE_CELL, handle_forget},
    {"POST", "/api/v1/roles/cell/runs/{run}/caches", VR_ROLE_CELL, handle_begin},
    {"GET", "/api/v1/roles/cell/runs/{run}/caches/{id}", VR_ROLE_CELL, handle_send},
    {"PUT", "/api/v1/roles/cell/runs/{run}/caches/{id}", VR_ROLE_CELL, handle_append},
    {"POST", "/api/v1/roles/cell/runs/{run}/caches/{id}", VR_ROLE_CELL, handle_commit},
    {0},
};
