#include <string.h>

#include "gitlab_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/credential.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define TOKEN_KEY_PREFIX "authentication-token-"
#define REGISTRATIONS_KEY "varroa-runners.json"
#define MAX_ORPHANS 200

/* The record is looked at again whenever the answer could change. */
static const json_t *look_up(VrGitLabRecord *record, const VrKind *kind, const char *name)
{
    if (!vr_json_contains(record->read, name))
        json_array_append_new(record->read, json_string(name));
    return vr_registry_get(record->op, kind, record->namespace, name);
}

/* Of a Secret or a ConfigMap, clean and as valid UTF-8. NULL if it is absent. */
static char *value_of(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(json_object_get(object, "data"), key));
    if (value && vr_str_equal(vr_json_str(object, "kind"), vr_kind_config_map.name))
        return vr_credential_clean(value, -1);
    value = value ?: json_string_value(json_object_get(json_object_get(object, "binaryData"), key));
    g_autoptr(GBytes) bytes = value ? vr_base64_decode(value) : NULL;
    if (!bytes)
        return NULL;
    g_autofree char *text =
        vr_credential_clean(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    return g_utf8_make_valid(text ?: "\ufffd", -1);
}

static char *read_reference(VrGitLabRecord *record, const VrKind *kind, const json_t *reference,
                            GError **error)
{
    const char *name = vr_json_text(reference, "name"), *key = vr_json_text(reference, "key");
    const json_t *object = look_up(record, kind, name);
    char *value = value_of(object, key);
    if (value)
        return value;
    if (object)
        vr_fail(error, VR_ERROR_NOT_FOUND, "the %s \"%s\" has no key \"%s\"; add it, or name another",
                kind->name, name, key);
    else
        vr_fail(error, VR_ERROR_NOT_FOUND, "the namespace %s has no %s \"%s\"; create it", record->namespace,
                kind->name, name);
    return NULL;
}

char *vr_gitlab_read_token(VrGitLabPass *pass, const json_t *entry, const char *field, GError **error)
{
    const json_t *source = json_object_get(json_object_get(entry, "authentication"), field);
    const json_t *reference = json_object_get(source, "secret_key_ref");
    if (!reference)
        return vr_credential_clean(vr_json_text(source, "value"), -1);
    g_autoptr(GError) fault = NULL;
    g_autofree char *token = read_reference(pass->record, &vr_kind_secret, reference, &fault);
    if ((!token || !*token) && vr_json_bool(reference, "optional")) {
        vr_gitlab_tell(pass, NULL, entry, "the optional %s is empty, so GitLab will not accept it%s%s", field,
                       fault ? ": " : "", fault ? fault->message : "");
        return g_strdup("");
    }
    if (token && vr_check_gitlab_token(token, &fault))
        return g_steal_pointer(&token);
    if (token)
        g_prefix_error(&fault, "the key \"%s\" of the Secret \"%s\" ", vr_json_text(reference, "key"),
                       vr_json_text(reference, "name"));
    vr_fail_field(error, field, "%s", fault->message);
    return NULL;
}

char *vr_gitlab_stored_token(const VrGitLabPass *pass, const char *entry)
{
    g_autofree char *key = g_strconcat(TOKEN_KEY_PREFIX, entry, NULL);
    return value_of(pass->secret, key);
}

json_t *vr_gitlab_stored_registrations(const VrGitLabPass *pass)
{
    g_autofree char *text = value_of(pass->secret, REGISTRATIONS_KEY);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static bool is_usable_ca(const char *pem)
{
    return pem && strlen(pem) <= VR_GITLAB_MAX_CA_BYTES && vr_trust_check(&(VrTrust){.ca_pem = pem}, NULL);
}

char *vr_gitlab_stored_ca(const VrGitLabPass *pass)
{
    g_autofree char *last = value_of(pass->secret, VR_GITLAB_CA_KEY);
    return is_usable_ca(last) ? g_steal_pointer(&last) : NULL;
}

static bool read_ca(VrGitLabPass *pass)
{
    const json_t *source = vr_json_at(pass->object, "spec.caCertificate");
    const json_t *in_secret = json_object_get(source, "secretKeyRef"),
                 *reference = in_secret ?: json_object_get(source, "configMapKeyRef");
    if (!reference) {
        pass->ca = g_strdup(vr_json_str(source, "value"));
        return true;
    }
    g_autoptr(GError) fault = NULL;
    g_autofree char *text =
        read_reference(pass->record, in_secret ? &vr_kind_secret : &vr_kind_config_map, reference, &fault);
    if (is_usable_ca(text)) {
        pass->ca = g_steal_pointer(&text);
        return true;
    }
    if (fault)
        vr_gitlab_tell(pass, "CAResolveFailed", NULL, "caCertificate: %s", fault->message);
    else
        vr_gitlab_tell(
            pass, "CAResolveFailed", NULL,
            "caCertificate: the key \"%s\" of \"%s\" must hold certificates in PEM, of at most %zu KiB",
            vr_json_text(reference, "key"), vr_json_text(reference, "name"), VR_GITLAB_MAX_CA_BYTES >> 10);
    /* What runs goes on with the last one. */
    pass->ca = vr_gitlab_stored_ca(pass);
    return false;
}

static bool is_ours(const VrGitLabRecord *record, const json_t *secret)
{
    return secret && (vr_str_equal(vr_object_uid(secret), record->secret_uid) ||
                      json_object_get(json_object_get(secret, "data"), REGISTRATIONS_KEY));
}

bool vr_gitlab_has_secret(const VrGitLabRecord *record)
{
    return is_ours(record,
                   vr_registry_get(record->op, &vr_kind_secret, record->namespace, record->child_name));
}

bool vr_gitlab_read_data(VrGitLabPass *pass)
{
    const json_t *secret = look_up(pass->record, &vr_kind_secret, pass->record->child_name);
    pass->secret = is_ours(pass->record, secret) ? secret : NULL;
    if (secret != pass->secret)
        vr_gitlab_tell(pass, "ConfigSecretFailed", NULL,
                       "the Secret \"%s\" is not one that Varroa made, and the config Secret needs its name; "
                       "rename it or this object",
                       pass->record->child_name);
    return read_ca(pass) && secret == pass->secret;
}

/* Steals @values. */
static const json_t *put(VrOperator *op, const VrKind *kind, const char *namespace, const char *name,
                         json_t *values, GError **error)
{
    const json_t *before = vr_registry_get(op, kind, namespace, name);
    json_auto_t *manifest = json_pack("{s{ss ss s{ss}} so}", "metadata", "name", name, "namespace", namespace,
                                      "labels", "app.kubernetes.io/managed-by", "varroa",
                                      kind == &vr_kind_secret ? "stringData" : "data", values);
    if (vr_json_bool(before, "immutable"))
        vr_registry_stage(op, kind, g_steal_pointer(&before), NULL, NULL);
    return vr_stage_write(&(VrCall){.op = op, .principal = VR_PRINCIPAL_OPERATOR}, kind, manifest, before,
                          error);
}

bool vr_gitlab_write_secret(VrGitLabPass *pass)
{
    VrGitLabRecord *record = pass->record;
    if (look_up(record, &vr_kind_secret, record->child_name) != pass->secret)
        return false;
    g_autofree char *listed = vr_gitlab_list_registrations(record);
    json_t *values = json_pack("{ss* ss* ss}", VR_GITLAB_CONFIG_KEY, pass->config, VR_GITLAB_CA_KEY, pass->ca,
                               REGISTRATIONS_KEY, listed),
           *token;
    const char *entry;
    json_object_foreach (pass->kept_tokens, entry, token) {
        g_autofree char *key = g_strconcat(TOKEN_KEY_PREFIX, entry, NULL);
        json_object_set(values, key, token);
    }
    g_autoptr(GError) fault = NULL;
    const json_t *secret =
        put(record->op, &vr_kind_secret, record->namespace, record->child_name, values, &fault);
    if (!secret) {
        vr_gitlab_tell(pass, "ConfigSecretFailed", NULL, "cannot write the config Secret: %s",
                       fault->message);
        return false;
    }
    vr_str_set(&record->secret_uid, vr_object_uid(secret));
    /* Keyed, since whoever may read the status need not know the tokens. */
    char *purpose = g_strconcat("gitlab config ", pass->config ?: "", pass->ca, NULL);
    pass->version = pass->config ? vr_store_derive(record->op->store, purpose) : NULL;
    vr_secret_free(purpose);
    return true;
}

void vr_gitlab_delete_secret(VrGitLabRecord *record)
{
    const json_t *secret =
        vr_registry_get(record->op, &vr_kind_secret, record->namespace, record->child_name);
    if (is_ours(record, secret))
        vr_registry_stage(record->op, &vr_kind_secret, secret, NULL, NULL);
}

/* A namespace's next owner is told nothing of the last one's runners. */
static const char *namespace_for_orphans(const VrGitLabRecord *record)
{
    const json_t *team = vr_registry_team_of(record->op, record->namespace);
    return vr_str_equal(vr_json_str(team, "metadata.uid"), record->team_uid) ? record->namespace
                                                                             : VR_SYSTEM_NAMESPACE;
}

void vr_gitlab_note_orphan(VrGitLabRecord *record, const VrRegistration *registration, const char *cause)
{
    const char *namespace = namespace_for_orphans(record);
    g_autofree char *now = vr_time_format(vr_wall_ms());
    g_autofree char *which = registration->id ? g_strdup_printf("runner %" G_GINT64_FORMAT, registration->id)
                                              : g_strdup("a new runner, whose id is not known,");
    g_autofree char *message = g_strdup_printf(
        "possibly orphaned: %s of %s/%s at %s (%s): %s. Look for it in GitLab, and delete it there", which,
        record->namespace, record->name, registration->url, now, cause);
    vr_log("operator", "%s", message);

    g_autofree char *identity = g_strconcat(record->namespace, " ", registration->entry, " ",
                                            registration->url, NULL),
                    *digest = vr_sha256_hex(identity);
    g_autofree char *key =
        g_strdup_printf("%s_%" G_GINT64_FORMAT "-%.8s", record->child_name, registration->id, digest);
    const json_t *before = vr_registry_get(record->op, &vr_kind_config_map, namespace, VR_GITLAB_ORPHANS);
    json_t *values = json_copy(json_object_get(before, "data")) ?: json_object();
    while (json_object_size(values) >= MAX_ORPHANS)
        json_object_del(values, json_object_iter_key(json_object_iter(values)));
    json_object_set_new(values, key, json_string(message));
    put(record->op, &vr_kind_config_map, namespace, VR_GITLAB_ORPHANS, values, NULL);
}

void vr_gitlab_warn_of_orphans(VrGitLabPass *pass)
{
    g_autofree char *prefix = g_strconcat(pass->record->child_name, "_", NULL);
    const char *key;
    json_t *message;
    json_object_foreach (
        json_object_get(look_up(pass->record, &vr_kind_config_map, VR_GITLAB_ORPHANS), "data"), key,
        message) {
        if (g_str_has_prefix(key, prefix))
            vr_gitlab_tell(pass, NULL, NULL, "%s", json_string_value(message));
    }
}
