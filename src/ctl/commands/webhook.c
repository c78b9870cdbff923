/* A team's webhook, and polling in its place. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/base/text.h"
#include "varroa/model/pipeline.h"
#include "varroa/model/secret.h"

static json_t *fetch_hook(VrSession *session, GError **error)
{
    const char *tenant = session ? vr_session_tenant(session, error) : NULL;
    if (!tenant)
        return NULL;
    g_autofree char *escaped = g_uri_escape_string(tenant, NULL, FALSE);
    g_autofree char *path = g_strconcat("/api/v1/deliveries?tenant=", escaped, NULL);
    json_t *hook = vr_api_call(session->api, "GET", path, NULL, error);
    if (hook && !vr_json_at(hook, "url"))
        vr_json_put(hook, "url", json_sprintf("%s/hooks/%s", session->api->endpoint->url, escaped));
    if (hook && !vr_json_bool(hook, "running"))
        vr_note("No webhook role is running; an admin can start one with: varroa serve --role webhook");
    return hook;
}

static bool show(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *hook = fetch_hook(session, error);
    json_auto_t *secret =
        hook ? vr_session_object(session, "GET", &vr_kind_secret, VR_WEBHOOK_SECRET, NULL, NULL, error)
             : NULL;
    if (!secret)
        return false;
    json_auto_t *shown = json_pack("{sO so*}", "url", json_object_get(hook, "url"), "secret",
                                   vr_secret_line(secret, "secret"));
    if (vr_print_as_data(format, shown))
        return true;
    g_autoptr(VrTable) table = vr_table_new();
    vr_table_row(table, (const char *[]){"URL:", vr_json_text(shown, "url"), NULL});
    vr_table_row(table, (const char *[]){"Secret:", vr_json_text(shown, "secret"), NULL});
    vr_table_print(table);
    return true;
}

static void add_row(VrTable *table, const json_t *delivery, const json_t *outcome)
{
    vr_table_take(table, vr_age_of(vr_json_str(delivery, "receivedAt")));
    for (const char *const *field = (const char *[]){"event", "repository", "ref", NULL}; *field; field++)
        vr_table_add(table, vr_json_str(delivery, *field));
    for (const char *const *field = (const char *[]){"pipeline", "run", "message", NULL}; *field; field++)
        vr_table_add(table, vr_json_str(outcome, *field));
    vr_table_end_row(table);
}

static bool list_deliveries(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *hook = fetch_hook(session, error);
    const json_t *items = json_object_get(hook, "items");
    if (!hook || vr_print_as_data(format, hook))
        return hook != NULL;
    if (json_array_size(items) == 0) {
        vr_note("No deliveries have reached %s with the right signature.", vr_json_text(hook, "url"));
        return true;
    }
    g_autoptr(VrTable) table = vr_table_new();
    vr_table_row(table,
                 (const char *[]){"AGE", "EVENT", "REPOSITORY", "REF", "PIPELINE", "RUN", "OUTCOME", NULL});
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *delivery = json_array_get(items, i), *outcomes = json_object_get(delivery, "outcomes");
        for (size_t k = 0; k < MAX(json_array_size(outcomes), 1); k++)
            add_row(table, delivery, json_array_get(outcomes, k) ?: delivery);
    }
    vr_table_print(table);
    return true;
}

static bool poll_pipeline(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    const char *name = session ? vr_session_read_name(session, vr_args_word(args, 0), error) : NULL;
    json_auto_t *body = json_object();
    json_auto_t *answer =
        name ? vr_session_object(session, "POST", &vr_kind_pipeline, name, "poll", body, error) : NULL;
    g_autofree char *ids = vr_json_join(json_object_get(answer, "runs"), "\n");
    if (*ids)
        puts(ids);
    else if (answer)
        vr_note("Nothing is new.");
    return answer != NULL;
}

const VrCommand vr_ctl_webhook_show = {
    .name = "webhook show",
    .summary = "Print the URL and secret to give a team's forge",
    .details = "It takes a team admin. For a new secret: varroactl delete secret " VR_WEBHOOK_SECRET,
    .flags = (const VrFlag[]){VR_FLAG_TENANT, {"output", "FORMAT", "yaml or json", .letter = 'o'}, {0}},
    .run = show,
};

const VrCommand vr_ctl_webhook_deliveries = {
    .name = "webhook deliveries",
    .summary = "List a team's last 200 deliveries, with what each started or why not",
    .flags = (const VrFlag[]){VR_FLAG_TENANT, {"output", "FORMAT", "yaml or json", .letter = 'o'}, {0}},
    .run = list_deliveries,
};

const VrCommand vr_ctl_pipeline_poll = {
    .name = "pipeline poll",
    .usage = "[TEAM/]NAME",
    .summary = "Look for new commits now, and print the ids of the runs that they start",
    .flags = (const VrFlag[]){VR_FLAG_TENANT, {0}},
    .least_words = 1,
    .most_words = 1,
    .run = poll_pipeline,
};
