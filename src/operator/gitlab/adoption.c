/* The config Secret says which runners its tokens belong to, so that it and the object are enough for a
 * server whose own records are missing or older. A team admin can write it, so nothing in it is trusted. */
#include "gitlab_private.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define MAX_ENTRIES 100
#define LATEST_TIME_MS INT64_C(253402300799000) /* the end of the year 9999 */

char *vr_gitlab_list_registrations(const VrGitLabRecord *record)
{
    json_auto_t *listed = json_array();
    for (guint i = 0; i < record->registrations->len; i++) {
        const VrRegistration *registration = record->registrations->pdata[i];
        if (registration->id && !registration->doomed)
            json_array_append_new(listed, vr_registration_dump(registration));
    }
    return vr_json_dump(listed, JSON_COMPACT | JSON_SORT_KEYS);
}

/* It takes the place of any other of that entry. */
static VrRegistration *adopt(VrGitLabRecord *record, const char *entry, const char *url, int64_t id,
                             const char *hash)
{
    VrRegistration *registration = vr_registration_of(record, entry);
    if (registration && (registration->id != id || !vr_str_equal(registration->url, url)))
        vr_registration_doom(g_steal_pointer(&registration));
    registration = registration ?: vr_registration_new(record, entry);
    registration->id = id;
    registration->is_rejected = false;
    vr_str_set(&registration->url, url);
    vr_str_set(&registration->hash, hash);
    return registration;
}

static void adopt_listed(VrGitLabPass *pass, const json_t *listed, int64_t known_until)
{
    VrGitLabRecord *record = pass->record;
    const char *entry = vr_json_text(listed, "entry"), *url = vr_json_text(listed, "url");
    int64_t id = vr_json_int(listed, "id"), obtained_at = vr_json_int(listed, "obtainedAt");
    if (obtained_at <= known_until || obtained_at > LATEST_TIME_MS || id <= 0)
        return;
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new(url, NULL, NULL);
    char *token = vr_gitlab_stored_token(pass, entry);
    g_autofree char *digest = token && vr_check_gitlab_token(token, NULL) ? vr_sha256_hex(token) : NULL;
    if (!endpoint || !digest || !vr_str_equal(digest, vr_json_str(listed, "tokenDigest"))) {
        vr_secret_free(token);
        return;
    }
    VrRegistration *registration = adopt(record, entry, url, id, vr_json_text(listed, "hash"));
    /* If its entry has gone or changed meanwhile, these are all that there is to delete it with. */
    g_autofree char *ca = vr_gitlab_stored_ca(pass);
    vr_registration_set_ca(registration, ca);
    vr_secret_free(registration->token);
    registration->token = token;
    vr_str_set(&registration->token_digest, digest);
    registration->obtained_at = obtained_at;
    registration->expires_at = CLAMP(vr_json_int(listed, "expiresAt"), 0, LATEST_TIME_MS);
    vr_log("operator", "took up the GitLab runner %" G_GINT64_FORMAT " of %s/%s from its config Secret", id,
           record->namespace, record->name);
}

/* Without its token it will be replaced, but not forgotten. An id means nothing at another GitLab. */
static void adopt_from_status(VrGitLabPass *pass, const char *entry, int64_t id)
{
    if (id <= 0 || vr_registration_of(pass->record, entry))
        return;
    if (vr_json_same(vr_json_at(pass->object, "status.observed_generation"),
                     vr_json_at(pass->object, "metadata.generation")))
        vr_registration_set_ca(adopt(pass->record, entry, pass->url, id, ""), pass->ca);
    else
        vr_gitlab_note_orphan(pass->record,
                              &(VrRegistration){.entry = (char *)entry, .url = pass->url, .id = id},
                              "its token is lost, and the object has changed since it was created");
}

void vr_gitlab_adopt(VrGitLabPass *pass)
{
    VrGitLabRecord *record = pass->record;
    for (guint i = 0; i < record->registrations->len; i++)
        record->known_until =
            MAX(record->known_until, ((VrRegistration *)record->registrations->pdata[i])->obtained_at);
    json_auto_t *listed = vr_gitlab_stored_registrations(pass);
    for (size_t i = 0; i < MIN(json_array_size(listed), MAX_ENTRIES); i++)
        adopt_listed(pass, json_array_get(listed, i), record->known_until);
    if (record->saved)
        return;
    adopt_from_status(pass, record->name, vr_json_int(pass->object, "status.runner_id"));
    const char *entry;
    json_t *id;
    json_object_foreach (vr_json_at(pass->object, "status.runner_ids"), entry, id) {
        if (record->registrations->len < MAX_ENTRIES)
            adopt_from_status(pass, entry, json_integer_value(id));
    }
}
