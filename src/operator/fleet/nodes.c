/* What the nodes of runners and of clouds have in common. */
#include "fleet_private.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/names.h"
#include "varroa/model/protection.h"

void vr_owner_clear(VrOwner *owner)
{
    g_free(owner->name);
    g_free(owner->uid);
}

bool vr_fleet_node_is_up(const VrFleetNode *node)
{
    return node->is_external ? node->probed_online : node->view.online;
}

void vr_fleet_node_free(void *data)
{
    VrFleetNode *node = data;
    g_free(node->view.name);
    g_strfreev(node->view.labels);
    g_strfreev(node->view.aliases);
    g_free(node->view.offline_cause);
    g_free(node->view.pause_cause);
    if (!node->cloud) {
        vr_owner_clear(node->owner);
        g_free(node->owner);
    }
    g_free(node->cell);
    g_free(node->revision);
    g_free(node->route);
    g_free(node->previous_route);
    g_free(node->probe_message);
    g_free(node);
}

/* An embedded cell also answers to a label's bare suffix. */
static GStrv aliases_of(const json_t *suffixes)
{
    g_autoptr(GStrvBuilder) aliases = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(suffixes); i++) {
        const char *suffix = json_string_value(json_array_get(suffixes, i));
        if (!vr_label_is_reserved(suffix))
            g_strv_builder_add(aliases, suffix);
    }
    return g_strv_builder_end(aliases);
}

void vr_fleet_node_protect(VrFleetNode *node)
{
    guint count = g_strv_length(node->view.labels);
    if (vr_labels_are_protected((const char *const *)node->view.labels))
        return;
    node->view.labels = g_renew(char *, node->view.labels, count + 2);
    node->view.labels[count] = g_strdup(VR_PROTECTED_LABEL);
    node->view.labels[count + 1] = NULL;
}

void vr_fleet_node_describe(VrFleetNode *node, const char *team, const json_t *object)
{
    g_strfreev(node->view.labels);
    g_strfreev(node->view.aliases);
    node->view.labels = vr_render_labels(team, vr_json_at(object, "spec.labels"));
    if (vr_object_is_protected(object))
        vr_fleet_node_protect(node);
    node->view.aliases = aliases_of(vr_json_at(object, "spec.labels"));
    vr_str_set(&node->view.pause_cause, vr_json_str(object, "status.autoPauseReason"));
    node->view.paused = vr_json_bool(object, "spec.paused") || node->view.pause_cause;
}

void vr_status_set_paused(json_t *status, const json_t *object)
{
    const char *paused = NULL;
    if (vr_json_bool(object, "spec.paused"))
        paused = "ByRequest";
    else if (vr_json_at(object, "status.autoPauseReason"))
        paused = "AfterFaults";
    vr_json_put_str(status, "paused", paused);
}

void vr_status_set_about(json_t *status, const json_t *about)
{
    static const char *const fields[] = {"kind", "version", "platform", "shell"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields) && about; i++) {
        g_autofree char *text = vr_text_printable(vr_json_text(about, fields[i]), -1, 100);
        vr_json_put_str(status, fields[i], *text ? text : NULL);
    }
}
