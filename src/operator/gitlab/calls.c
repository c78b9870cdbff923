/* Every span here is a multiple of the server's heartbeat, 15 seconds unless the admin says otherwise. */
#include "gitlab_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define VERIFY_HEARTBEATS 20
#define LEAST_TOKEN_HEARTBEATS 4
#define LEAST_TIMEOUT_MS (3 * VR_SECOND)
#define MAX_DELETE_FAILURES 10
#define NEVER INT64_MAX

static int64_t heartbeats(const VrGitLabRecord *record, int count)
{
    return count * record->op->limits.heartbeat_ms;
}

/* A day before it expires, or halfway through a short life, so that a new token is never due at once. */
static int64_t rotation_time(const VrGitLabRecord *record, const VrRegistration *registration)
{
    int64_t lifetime = registration->expires_at - registration->obtained_at;
    if (!registration->expires_at || lifetime <= 0)
        return NEVER;
    int64_t age = MAX(lifetime - MIN(VR_DAY, lifetime / 2), heartbeats(record, LEAST_TOKEN_HEARTBEATS));
    return registration->obtained_at + age - vr_wall_ms() + vr_monotonic_ms();
}

/* Returns when it is due. */
static int64_t next_call(const VrGitLabRecord *record, const VrRegistration *registration, VrGitLabVerb *verb)
{
    if (registration->doomed || !registration->id) {
        *verb = !registration->doomed ? VR_GITLAB_CREATE
                : registration->token ? VR_GITLAB_DELETE
                                      : VR_GITLAB_DELETE_BY_ID;
        return registration->doomed || registration->options ? registration->retry_at : NEVER;
    }
    /* GitLab counts a check as contact, so it would show a dead manager as online. */
    int64_t verify_at = record->manager_is_down && registration->verify_at ? NEVER : registration->verify_at;
    int64_t rotate_at = rotation_time(record, registration);
    *verb = rotate_at <= MAX(verify_at, vr_monotonic_ms()) ? VR_GITLAB_ROTATE : VR_GITLAB_VERIFY;
    return registration->token && !registration->is_rejected
               ? MAX(MIN(verify_at, rotate_at), registration->retry_at)
               : NEVER;
}

static void try_later(VrGitLabRecord *record, VrRegistration *registration, const VrGitLabReply *reply)
{
    int64_t longest = heartbeats(record, VERIFY_HEARTBEATS),
            pause = vr_backoff_ms(registration->failures++, heartbeats(record, 1) / 15, longest);
    /* Each such attempt could leave another runner behind. */
    if (reply->outcome == VR_GITLAB_UNKNOWN && record->verb == VR_GITLAB_CREATE)
        pause = MAX(pause, heartbeats(record, 1));
    registration->retry_at =
        vr_monotonic_ms() + MAX(reply->outcome == VR_GITLAB_REFUSED ? longest : pause, reply->retry_after_ms);
    vr_str_set(&registration->fault, reply->fault);
}

static void give_up(VrGitLabRecord *record, VrRegistration *registration, const char *fault)
{
    g_autofree char *cause = g_strconcat("it could not be deleted, since ", fault, NULL);
    vr_gitlab_note_orphan(record, registration, cause);
    registration->id = 0;
}

/* GitLab refuses a token that has expired just as it does one whose runner is gone. */
static void take_deletion(VrGitLabRecord *record, VrRegistration *registration, const VrGitLabReply *reply)
{
    bool by_id = record->verb == VR_GITLAB_DELETE_BY_ID, refused = reply->outcome == VR_GITLAB_REFUSED;
    if (reply->outcome == VR_GITLAB_DONE || (by_id && refused && reply->status == 404))
        registration->id = 0;
    else if (!refused && registration->failures < MAX_DELETE_FAILURES)
        try_later(record, registration, reply);
    else if (by_id)
        give_up(record, registration, reply->fault);
    else
        g_clear_pointer(&registration->token, vr_secret_free);
}

static void take_success(VrGitLabRecord *record, VrRegistration *registration, const VrGitLabReply *reply)
{
    registration->failures = 0;
    registration->verify_at = vr_monotonic_ms() + heartbeats(record, VERIFY_HEARTBEATS);
    g_clear_pointer(&registration->fault, g_free);
    if (reply->expires_at >= 0 || reply->token)
        registration->expires_at = MAX(reply->expires_at, 0);
    if (!reply->token)
        return;
    vr_secret_free(registration->token);
    g_free(registration->token_digest);
    registration->token = g_strdup(reply->token);
    registration->token_digest = vr_sha256_hex(reply->token);
    registration->obtained_at = vr_wall_ms();
    registration->is_unstored = true;
}

static void take_creation(VrGitLabRecord *record, VrRegistration *registration, const VrGitLabReply *reply)
{
    registration->may_exist = false;
    if (reply->outcome == VR_GITLAB_DONE) {
        registration->id = reply->id;
        take_success(record, registration, reply);
        return;
    }
    try_later(record, registration, reply);
    VrRegistration lost = {.entry = registration->entry, .url = registration->url, .id = MAX(reply->id, 0)};
    if (reply->outcome == VR_GITLAB_UNKNOWN)
        vr_gitlab_note_orphan(record, &lost, reply->fault);
}

static bool rejects_token(VrGitLabVerb verb, const VrGitLabReply *reply)
{
    /* A GitLab that cannot rotate has no such route. */
    return reply->outcome == VR_GITLAB_REFUSED && (reply->status == 403 || reply->status == 422 ||
                                                   (verb == VR_GITLAB_ROTATE && reply->status == 404));
}

static void settle(VrGitLabRecord *record)
{
    vr_gitlab_sync(record);
    vr_registry_commit(record->op);
}

static void on_reply(void *data, const VrGitLabReply *reply)
{
    VrGitLabRecord *record = data;
    VrRegistration *registration = g_steal_pointer(&record->calling);
    record->call = NULL;
    if (record->verb == VR_GITLAB_CREATE)
        take_creation(record, registration, reply);
    else if (record->verb == VR_GITLAB_DELETE || record->verb == VR_GITLAB_DELETE_BY_ID)
        take_deletion(record, registration, reply);
    else if (reply->outcome == VR_GITLAB_DONE)
        take_success(record, registration, reply);
    else if (rejects_token(record->verb, reply))
        registration->is_rejected = true;
    else
        try_later(record, registration, reply);
    settle(record);
}

static void send_call(VrGitLabRecord *record)
{
    const VrRegistration *registration = record->calling;
    bool with_access_token = record->verb == VR_GITLAB_CREATE || record->verb == VR_GITLAB_DELETE_BY_ID;
    g_autofree char *system_id = vr_gitlab_system_id(record->uid);
    VrGitLabRequest request = {.verb = record->verb,
                               .policy = record->op->destinations,
                               .url = registration->url,
                               .ca_pem = registration->ca,
                               .token = with_access_token ? registration->access_token : registration->token,
                               .options = registration->options,
                               .system_id = system_id,
                               .id = registration->id,
                               .timeout_ms = MAX(heartbeats(record, 4), LEAST_TIMEOUT_MS)};
    record->call = vr_gitlab_call(record->op->gitlab->http, &request, on_reply, record);
}

static void on_stored(void *data, const GError *error)
{
    VrGitLabRecord *record = data;
    record->awaits_store = false;
    vr_timer_start(record->timer, 0);
}

static void begin(VrGitLabRecord *record, VrRegistration *registration, VrGitLabVerb verb)
{
    if (verb == VR_GITLAB_DELETE_BY_ID && !registration->access_token) {
        give_up(record, registration, "it has neither a token that GitLab takes nor an access token");
        settle(record);
        return;
    }
    record->calling = registration;
    record->verb = verb;
    if (verb != VR_GITLAB_CREATE && !registration->doomed) {
        send_call(record);
        return;
    }
    /* GitLab cannot be asked afterwards whether it was done, so the intent goes to disk first. */
    registration->may_exist = verb == VR_GITLAB_CREATE;
    record->awaits_store = true;
    settle(record);
    vr_store_after_commit(record->op->store, true, on_stored, record);
}

void vr_gitlab_advance(void *data)
{
    VrGitLabRecord *record = data;
    if (record->calling) {
        if (!record->call && !record->awaits_store)
            send_call(record);
        return;
    }
    for (guint i = record->registrations->len; i-- > 0;) {
        const VrRegistration *registration = record->registrations->pdata[i];
        if (registration->doomed && !registration->id)
            g_ptr_array_remove_index(record->registrations, i);
    }
    /* The oldest goes first, so a runner is deleted before the one that replaces it is created. */
    int64_t soonest = NEVER;
    for (guint i = 0; i < record->registrations->len; i++) {
        VrGitLabVerb verb;
        int64_t due = next_call(record, record->registrations->pdata[i], &verb);
        if (due <= vr_monotonic_ms()) {
            begin(record, record->registrations->pdata[i], verb);
            return;
        }
        soonest = MIN(soonest, due);
    }
    if (record->is_gone && record->registrations->len == 0)
        vr_gitlab_forget(record);
    else if (soonest != NEVER)
        vr_timer_start(record->timer, CLAMP(soonest - vr_monotonic_ms(), 0, VR_HOUR));
}
