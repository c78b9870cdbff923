#include "gitlab_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define MAX_WARNINGS 32
#define MAX_MESSAGE_BYTES 2000

void vr_gitlab_tell(VrGitLabPass *pass, const char *reason, const json_t *entry, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autoptr(GString) text = g_string_new(NULL);
    if (entry && pass->record->kind == &vr_kind_gitlab_multi_runner)
        g_string_printf(text, "entry %s: ", vr_json_text(entry, "name"));
    g_string_append_vprintf(text, format, values);
    va_end(values);
    g_autofree char *message = vr_text_printable(text->str, -1, MAX_MESSAGE_BYTES);
    if (!reason && json_array_size(pass->warnings) < MAX_WARNINGS)
        json_array_append_new(pass->warnings, json_string(message));
    /* An entry that is only waiting its turn must not hide one that has failed. */
    if (reason && (!pass->reason ||
                   (vr_str_equal(pass->reason, "Registering") && vr_str_equal(reason, "AuthFailed")))) {
        pass->reason = reason;
        vr_str_set(&pass->message, message);
    }
}

/* Steals @value, which may be NULL. */
static void put_by_entry(json_t *status, const char *field, const char *entry, json_t *value)
{
    if (value && !json_object_get(status, field))
        json_object_set_new(status, field, json_object());
    json_object_set_new(json_object_get(status, field), entry, value);
}

static void add_registration(json_t *status, const VrGitLabRecord *record, const VrRegistration *registration)
{
    g_autofree char *expiry = registration->expires_at ? vr_time_format(registration->expires_at) : NULL;
    if (record->kind == &vr_kind_gitlab_runner) {
        json_object_update_new(status, json_pack("{sI ss ss*}", "runner_id", (json_int_t)registration->id,
                                                 "registration_hash", registration->hash, "token_expires_at",
                                                 expiry));
        return;
    }
    put_by_entry(status, "runner_ids", registration->entry, json_integer(registration->id));
    put_by_entry(status, "registration_hashes", registration->entry, json_string(registration->hash));
    put_by_entry(status, "token_expires_at", registration->entry, json_string(expiry));
}

void vr_gitlab_write_status(VrGitLabPass *pass)
{
    const VrGitLabRecord *record = pass->record;
    json_t *status = json_pack(
        "{sb ss* sO* ss* ss* sO so* sO*}", "ready", !pass->reason, "error", pass->message, "warnings",
        json_array_size(pass->warnings) ? pass->warnings : NULL, "cloud", record->cloud, "config_map_version",
        pass->version, "observed_generation", vr_json_at(pass->object, "metadata.generation"), "runner_id",
        record->kind == &vr_kind_gitlab_runner ? json_integer(0) : NULL, "conditions",
        vr_json_at(pass->object, "status.conditions"));
    for (guint i = 0; i < record->registrations->len; i++) {
        const VrRegistration *registration = record->registrations->pdata[i];
        if (registration->id && !registration->doomed)
            add_registration(status, record, registration);
    }
    g_autofree char *well =
        record->cloud
            ? g_strconcat("the manager runs on the cloud ", record->cloud, NULL)
            : g_strconcat("run a manager with the file from: varroactl gitlab config ", record->name, NULL);
    vr_status_set_ready(status, !pass->reason, pass->reason ?: "Reconciled", pass->message ?: well);
    vr_registry_stage_status(record->op, record->kind, pass->object, status);
}
