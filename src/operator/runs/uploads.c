#include "uploads.h"

#include "run_calls.h"
#include "runs_private.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"
#include "varroa/model/names.h"
#include "varroa/model/run.h"

#define DOCUMENT_KIND "upload"
#define KEEP_MS VR_DAY
#define SUBMIT_MS (10 * VR_MINUTE) /* in which one that no run has used yet is likely to be */
#define MAX_BYTES_PER_TEAM (INT64_C(8) << 30)
#define MAX_PER_TEAM 1000

static void add(VrOperator *op, json_t *upload)
{
    json_object_set(op->runs->uploads, vr_json_text(upload, "id"), upload);
    vr_account_of(op, vr_json_text(upload, "teamUid"))->upload_bytes += vr_json_int(upload, "size");
}

bool vr_uploads_load(VrOperator *op, GError **error)
{
    json_auto_t *uploads = vr_store_load(op->store, DOCUMENT_KIND, error);
    for (size_t i = 0; i < json_array_size(uploads); i++)
        add(op, json_array_get(uploads, i));
    return uploads != NULL;
}

static void touch(VrOperator *op, json_t *upload)
{
    vr_json_put(upload, "usedAt", json_integer(vr_wall_ms()));
    vr_store_put(op->store, DOCUMENT_KIND, vr_json_text(upload, "id"), upload, false);
}

static void discard(VrOperator *op, const char *id)
{
    const json_t *upload = json_object_get(op->runs->uploads, id);
    vr_account_of(op, vr_json_text(upload, "teamUid"))->upload_bytes -= vr_json_int(upload, "size");
    vr_store_remove_file(op->store, VR_FILE_UPLOAD, id);
    vr_store_put(op->store, DOCUMENT_KIND, id, NULL, false);
    json_object_del(op->runs->uploads, id);
}

static GHashTable *find_needed(const VrOperator *op)
{
    GHashTable *needed = g_hash_table_new(g_str_hash, g_str_equal);
    const VrRun *run;
    vr_table_foreach (op->runs->by_id, run) {
        if (run->spec.upload)
            g_hash_table_add(needed, (void *)run->spec.upload);
    }
    return needed;
}

void vr_uploads_expire(VrOperator *op)
{
    g_autoptr(GHashTable) needed = NULL;
    const char *id;
    json_t *upload;
    void *next;
    json_object_foreach_safe (op->runs->uploads, next, id, upload) {
        if (vr_wall_ms() - vr_json_int(upload, "usedAt") < KEEP_MS)
            continue;
        needed = needed ?: find_needed(op);
        if (g_hash_table_contains(needed, id))
            touch(op, upload);
        else
            discard(op, id);
    }
}

static bool is_teams(const json_t *upload, const json_t *team)
{
    return vr_str_equal(vr_json_str(upload, "teamUid"), vr_object_uid(team));
}

/* Whether one of @size fits beside the team's uploads, or beside those of them that are @among. */
static bool fits(const VrOperator *op, const json_t *team, int64_t size, GHashTable *among)
{
    int64_t count = 1;
    const char *id;
    json_t *upload;
    json_object_foreach (op->runs->uploads, id, upload) {
        if (is_teams(upload, team) && (!among || g_hash_table_contains(among, id))) {
            size += vr_json_int(upload, "size");
            count++;
        }
    }
    return size <= MAX_BYTES_PER_TEAM && count <= MAX_PER_TEAM;
}

static const char *least_recently_used(const VrOperator *op, const json_t *team, GHashTable *needed)
{
    const json_t *oldest = NULL;
    const char *id;
    json_t *upload;
    json_object_foreach (op->runs->uploads, id, upload) {
        if (is_teams(upload, team) && !g_hash_table_contains(needed, id) &&
            (!oldest || vr_json_int(upload, "usedAt") < vr_json_int(oldest, "usedAt")))
            oldest = upload;
    }
    return vr_json_text(oldest, "id");
}

/* Discards the team's idle uploads until one of @size fits, or none if that would not be enough. */
static bool make_room(VrOperator *op, const json_t *team, int64_t size, GError **error)
{
    if (fits(op, team, size, NULL))
        return true;
    g_autoptr(GHashTable) needed = find_needed(op);
    if (!fits(op, team, size, needed))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "team %s's unfinished runs hold its limit of 8 GiB or 1,000 working trees; wait, "
                       "or cancel some",
                       vr_object_name(team));
    while (!fits(op, team, size, NULL))
        discard(op, least_recently_used(op, team, needed));
    return true;
}

void vr_uploads_shed(VrAccount *account, int64_t bytes)
{
    VrOperator *op = account->op;
    const json_t *team = vr_account_team(account), *upload;
    if (bytes <= 0 || account->upload_bytes == 0 || !team)
        return;
    g_autoptr(GHashTable) needed = find_needed(op);
    const char *id;
    json_object_foreach (op->runs->uploads, id, upload) {
        if (!vr_json_bool(upload, "hasRun") && vr_wall_ms() - vr_json_int(upload, "usedAt") < SUBMIT_MS)
            g_hash_table_add(needed, (void *)id);
    }
    while (bytes > 0 && *(id = least_recently_used(op, team, needed))) {
        bytes -= vr_json_int(json_object_get(op->runs->uploads, id), "size");
        discard(op, id);
    }
}

static bool reply_with(VrCall *call, unsigned status, json_t *upload)
{
    json_auto_t *reply = json_copy(upload);
    json_object_del(reply, "teamUid");
    json_object_del(reply, "usedAt");
    json_object_del(reply, "hasRun");
    vr_call_reply(call, status, reply);
    return true;
}

bool vr_handle_upload_create(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"tenant", VR_FIELD_STRING, "The team.", .check = vr_check_dns_subdomain},
        {"size", VR_FIELD_INTEGER, "It counts the bytes to come.", .required = true, .least = 1,
         .most = VR_UPLOAD_MAX_BYTES},
        {0},
    };
    json_auto_t *body = vr_call_json(call, error);
    json_auto_t *request = body ? vr_schema_check(fields, body, error) : NULL;
    const json_t *team = request ? vr_call_team(call, vr_json_str(request, "tenant"), error) : NULL;
    int64_t size = vr_json_int(request, "size");
    if (!team || !make_room(call->op, team, size, error))
        return false;
    VrRoom room =
        vr_account_claim(vr_account_of(call->op, vr_object_uid(team)), call, size, "working tree", error);
    if (room != VR_ROOM_GRANTED)
        return room == VR_ROOM_AWAITED;
    if (!vr_storage_check_disk(call->op, size, error))
        return false;
    g_autofree char *id = vr_run_id_new();
    json_auto_t *upload = json_pack("{ss ss sI si}", "id", id, "teamUid", vr_object_uid(team), "size",
                                    (json_int_t)size, "received", 0);
    add(call->op, upload);
    touch(call->op, upload);
    return reply_with(call, 201, upload);
}

/* A NULL @team may have any. */
static json_t *find_upload(const VrOperator *op, const json_t *team, const char *id, GError **error)
{
    json_t *upload = json_object_get(op->runs->uploads, id);
    if (upload && (!team || is_teams(upload, team)))
        return upload;
    vr_fail(error, VR_ERROR_NOT_FOUND,
            "that working tree is not on the server, which keeps one for a day; send it again with: "
            "varroactl run --dir");
    return NULL;
}

static bool record_piece(VrCall *call, const GError *fault, GError **error)
{
    if (fault)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s", fault->message);
    json_t *upload = find_upload(call->op, NULL, call->params->pdata[0], error);
    if (!upload)
        return false;
    vr_json_put(upload, "received",
                json_integer(vr_json_int(upload, "received") + vr_request_body(call->request)->len));
    touch(call->op, upload);
    return reply_with(call, 200, upload);
}

static void on_piece_written(void *call, const GError *fault)
{
    g_autoptr(GError) error = NULL;
    if (!record_piece(call, fault, &error))
        vr_call_fail(call, error, NULL);
}

bool vr_handle_upload_append(VrCall *call, GError **error)
{
    const char *id = call->params->pdata[0];
    const GByteArray *body = vr_request_body(call->request);
    json_t *upload =
        find_upload(call->op, call->principal.team ? vr_call_team(call, NULL, NULL) : NULL, id, error);
    int64_t at = 0, received = vr_json_int(upload, "received");
    if (!upload || !vr_call_query_int(call, "at", 0, VR_UPLOAD_MAX_BYTES, &at, error))
        return false;
    if (at + body->len <= received)
        return reply_with(call, 200, upload); /* a repeat */
    if (at != received || at + body->len > vr_json_int(upload, "size"))
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "the upload is at byte %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                       "; send the rest from there",
                       received, vr_json_int(upload, "size"));
    if (!vr_store_check_not_writing(call->op->store, VR_FILE_UPLOAD, id, error))
        return false;
    g_autoptr(GBytes) bytes = vr_request_share_body(call->request);
    vr_store_write_file(call->op->store, VR_FILE_UPLOAD, id, at, bytes, on_piece_written, call);
    return true;
}

bool vr_upload_use(VrOperator *op, const json_t *team, const char *id, GError **error)
{
    json_t *upload = id ? find_upload(op, team, id, error) : NULL;
    if (!upload)
        return !id;
    vr_json_put(upload, "hasRun", json_true());
    touch(op, upload);
    return vr_json_int(upload, "received") == vr_json_int(upload, "size") ||
           vr_fail_field(error, "upload", "has not all arrived; send the rest first");
}

bool vr_upload_send(VrCall *call, const char *id, int64_t offset, GError **error)
{
    const json_t *upload = find_upload(call->op, NULL, id, error);
    if (upload)
        vr_call_send_file(call, VR_FILE_UPLOAD, id, offset, vr_json_int(upload, "size"), NULL);
    return upload != NULL;
}
