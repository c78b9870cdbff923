#include "gitlab_private.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

static void set_secret(char **slot, const char *value)
{
    vr_secret_free(*slot);
    *slot = g_strdup(value);
}

void vr_registration_set_ca(VrRegistration *registration, const char *pem)
{
    g_clear_pointer(&registration->ca, g_ref_string_release);
    registration->ca = pem ? g_ref_string_new_intern(pem) : NULL;
}

void vr_registration_free(void *data)
{
    VrRegistration *registration = data;
    vr_registration_set_ca(registration, NULL);
    vr_secret_free(registration->token);
    vr_secret_free(registration->access_token);
    json_decref(registration->options);
    g_free(registration->entry);
    g_free(registration->url);
    g_free(registration->hash);
    g_free(registration->token_digest);
    g_free(registration->fault);
    g_free(registration);
}

json_t *vr_registration_dump(const VrRegistration *registration)
{
    if (!registration->id && !registration->may_exist)
        return NULL;
    json_t *stored = json_pack(
        "{ss ss ss sI sb sb ss* sI sI}", "entry", registration->entry, "url", registration->url, "hash",
        registration->hash, "id", (json_int_t)registration->id, "mayExist", registration->may_exist, "doomed",
        registration->doomed, "tokenDigest", registration->token_digest, "obtainedAt",
        (json_int_t)registration->obtained_at, "expiresAt", (json_int_t)registration->expires_at);
    if (registration->doomed)
        json_object_update_new(stored, json_pack("{ss* ss* ss*}", "token", registration->token, "accessToken",
                                                 registration->access_token, "ca", registration->ca));
    return stored;
}

VrRegistration *vr_registration_load(const json_t *stored)
{
    VrRegistration *registration = g_new(VrRegistration, 1);
    *registration = (VrRegistration){.entry = g_strdup(vr_json_str(stored, "entry")),
                                     .url = g_strdup(vr_json_str(stored, "url")),
                                     .hash = g_strdup(vr_json_str(stored, "hash")),
                                     .id = vr_json_int(stored, "id"),
                                     .may_exist = vr_json_bool(stored, "mayExist"),
                                     .doomed = vr_json_bool(stored, "doomed"),
                                     .token_digest = g_strdup(vr_json_str(stored, "tokenDigest")),
                                     .obtained_at = vr_json_int(stored, "obtainedAt"),
                                     .expires_at = vr_json_int(stored, "expiresAt"),
                                     .token = g_strdup(vr_json_str(stored, "token")),
                                     .access_token = g_strdup(vr_json_str(stored, "accessToken"))};
    vr_registration_set_ca(registration, vr_json_str(stored, "ca"));
    return registration;
}

VrRegistration *vr_registration_of(const VrGitLabRecord *record, const char *entry)
{
    for (guint i = 0; i < record->registrations->len; i++) {
        VrRegistration *registration = record->registrations->pdata[i];
        if (!registration->doomed && vr_str_equal(registration->entry, entry))
            return registration;
    }
    return NULL;
}

static void start_afresh(VrRegistration *registration)
{
    registration->failures = 0;
    registration->retry_at = 0;
    g_clear_pointer(&registration->fault, g_free);
}

void vr_registration_doom(VrRegistration *registration)
{
    if (!registration->doomed)
        start_afresh(registration);
    registration->doomed = true;
}

VrRegistration *vr_registration_new(VrGitLabRecord *record, const char *entry)
{
    VrRegistration *registration = g_new(VrRegistration, 1);
    *registration = (VrRegistration){.entry = g_strdup(entry)};
    g_ptr_array_add(record->registrations, registration);
    return registration;
}

static void follow_own_token(VrGitLabPass *pass, const json_t *entry)
{
    const char *name = vr_json_text(entry, "name");
    g_autoptr(GError) fault = NULL;
    char *token = vr_gitlab_read_token(pass, entry, "token", &fault);
    if (token) {
        json_object_set_new(pass->kept_tokens, name, json_string(token));
        json_object_set_new(pass->used_tokens, name, json_string(token));
    } else {
        vr_gitlab_tell(pass, "AuthFailed", entry, "%s", fault->message);
    }
    VrRegistration *earlier = vr_registration_of(pass->record, name);
    g_autofree char *digest = vr_sha256_hex(token ?: "");
    if (earlier && vr_str_equal(digest, earlier->token_digest))
        earlier->id = 0; /* the user has taken it over, so there is nothing to delete */
    if (earlier)
        vr_registration_doom(earlier);
    vr_secret_free(token);
}

static void read_back_token(const VrGitLabPass *pass, VrRegistration *registration)
{
    char *stored = vr_gitlab_stored_token(pass, registration->entry);
    g_autofree char *digest = vr_sha256_hex(stored ?: "");
    if (!registration->is_unstored)
        set_secret(&registration->token, vr_str_equal(digest, registration->token_digest) ? stored : NULL);
    vr_secret_free(stored);
}

static const char *why_it_must_go(const VrGitLabPass *pass, const VrRegistration *registration,
                                  const char *hash)
{
    return !registration->id                             ? NULL
           : !vr_str_equal(registration->url, pass->url) ? "gitlab_instance_url has changed"
           : !vr_str_equal(registration->hash, hash)     ? "create_options has changed"
           : !registration->token                        ? "its token is missing from the config Secret"
           : registration->is_rejected                   ? "GitLab rejects its token"
                                                         : NULL;
}

/* The last access token is remembered, since its Secret is often deleted just before the runner is. */
static void give_credentials(const VrGitLabPass *pass, VrRegistration *registration, const char *access_token)
{
    if (!vr_str_equal(registration->url, pass->url))
        return;
    if (!vr_str_equal(registration->ca, pass->ca) ||
        (access_token && !vr_str_equal(registration->access_token, access_token)))
        start_afresh(registration);
    vr_registration_set_ca(registration, pass->ca);
    if (access_token)
        set_secret(&registration->access_token, access_token);
}

/* @options is NULL if it cannot be created now. */
static void prepare(const VrGitLabPass *pass, VrRegistration *registration, const char *hash, json_t *options)
{
    if (!vr_str_equal(registration->url, pass->url) || !vr_str_equal(registration->hash, hash))
        start_afresh(registration);
    vr_str_set(&registration->url, pass->url);
    vr_str_set(&registration->hash, hash);
    json_decref(registration->options);
    registration->options = json_incref(options);
}

static void tell_of(VrGitLabPass *pass, const json_t *entry, const VrRegistration *registration)
{
    if (!registration->id && registration->fault)
        vr_gitlab_tell(pass, "AuthFailed", entry, "cannot create the runner: %s", registration->fault);
    else if (!registration->id)
        vr_gitlab_tell(pass, "Registering", entry, "GitLab is being asked to create the runner");
    else if (registration->fault)
        vr_gitlab_tell(pass, NULL, entry, "cannot check or rotate the runner's token, and trying again: %s",
                       registration->fault);
    if (registration->expires_at && registration->expires_at <= registration->obtained_at)
        vr_gitlab_tell(
            pass, NULL, entry,
            "GitLab gave a token that has already expired by this server's clock; check both clocks");
}

static void follow_managed(VrGitLabPass *pass, const json_t *entry)
{
    VrGitLabRecord *record = pass->record;
    const char *name = vr_json_text(entry, "name");
    json_t *options = vr_json_at(entry, "authentication.create_options");
    g_autofree char *hash = vr_gitlab_options_hash(options);
    g_autoptr(GError) fault = NULL;
    char *given = vr_gitlab_read_token(pass, entry, "access_token", &fault);
    const char *access_token = given && *given ? given : NULL;
    bool may_create = pass->may_create && access_token;

    VrRegistration *registration = vr_registration_of(record, name) ?: vr_registration_new(record, name);
    read_back_token(pass, registration);
    give_credentials(pass, registration, access_token);
    /* A runner that works is kept until another can take its place. */
    const char *why = why_it_must_go(pass, registration, hash);
    if (why && may_create) {
        vr_log("operator", "replacing the GitLab runner %" G_GINT64_FORMAT " of %s/%s: %s", registration->id,
               record->namespace, record->name, why);
        vr_registration_doom(registration);
        registration = vr_registration_new(record, name);
    }
    if (!registration->id && registration != record->calling) {
        prepare(pass, registration, hash, may_create ? options : NULL);
        give_credentials(pass, registration, access_token);
    }
    if (!access_token && (fault || why || !registration->id))
        vr_gitlab_tell(pass, why || !registration->id ? "AuthFailed" : NULL, entry, "%s",
                       fault ? fault->message : "the runner cannot be created while access_token is empty");
    tell_of(pass, entry, registration);

    json_object_set_new(pass->kept_tokens, name, json_string(registration->token));
    if (vr_str_equal(registration->url, pass->url))
        json_object_set_new(pass->used_tokens, name, json_string(registration->token));
    vr_secret_free(given);
}

void vr_gitlab_follow_entries(VrGitLabPass *pass)
{
    size_t index;
    json_t *entry;
    json_auto_t *names = json_array();
    json_array_foreach (pass->entries, index, entry) {
        json_array_append(names, json_object_get(entry, "name"));
        (vr_json_at(entry, "authentication.token") ? follow_own_token : follow_managed)(pass, entry);
    }
    for (guint i = 0; i < pass->record->registrations->len; i++) {
        VrRegistration *registration = pass->record->registrations->pdata[i];
        if (!vr_json_contains(names, registration->entry))
            vr_registration_doom(registration);
        if (registration->doomed && registration->id && registration->fault)
            vr_gitlab_tell(pass, NULL, NULL,
                           "cannot delete the earlier runner %" G_GINT64_FORMAT ", and trying again: %s",
                           registration->id, registration->fault);
    }
}
