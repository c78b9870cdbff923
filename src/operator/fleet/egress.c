#include "egress.h"

#include <string.h>

#include "fleet_private.h"
#include "varroa/base/text.h"
#include "varroa/model/destination.h"

#define CELL_LABEL "varroa.dev/cell"
#define MAX_LABEL_BYTES 63

bool vr_egress_depends_on(const VrChange *change)
{
    if (change->kind != &vr_kind_runner)
        return (change->kind == &vr_kind_cell || change->kind == &vr_kind_network_policy) &&
               (!change->before || !change->after);
    return vr_change_touches(change, (const char *[]){"status.addresses", "status.cell", "spec.port", NULL});
}

bool vr_egress_allows(const VrOperator *op, const json_t *address, GError **error)
{
    VrAddress parsed = {0};
    vr_address_parse(json_string_value(address), &parsed);
    return vr_destination_check(op->destinations, &parsed, error);
}

/* Runners of one cell that share an address and a port share a rule. */
static void add_rules(const VrOperator *op, json_t *rules, const json_t *runner, GHashTable *seen)
{
    size_t index;
    json_t *address;
    json_array_foreach (rules ? vr_json_at(runner, "status.addresses") : NULL, index, address) {
        const char *text = json_string_value(address);
        char *key = g_strdup_printf("%s %s %" G_GINT64_FORMAT, vr_json_text(runner, "status.cell"), text,
                                    vr_json_int(runner, "spec.port"));
        if (g_hash_table_add(seen, key) && vr_egress_allows(op, address, NULL))
            json_array_append_new(rules, json_pack("{s[{s{ss+}}] s[{ss sO}]}", "to", "ipBlock", "cidr", text,
                                                   strchr(text, ':') ? "/128" : "/32", "ports", "protocol",
                                                   "TCP", "port", vr_json_at(runner, "spec.port")));
    }
}

/* A name that is too long for a label's value is cut, and ends in a digest. */
static json_t *label_for(const char *cell)
{
    g_autofree char *digest = vr_sha256_hex(cell);
    return strlen(cell) <= MAX_LABEL_BYTES ? json_string(cell) : json_sprintf("%.50s-%.12s", cell, digest);
}

static void stage_policy(VrOperator *op, const json_t *cell, json_t *rules)
{
    const VrKind *kind = &vr_kind_network_policy;
    const json_t *before = vr_registry_get(op, kind, vr_object_namespace(cell), vr_object_name(cell));
    json_auto_t *policy =
        json_pack("{ss ss s{ss ss} s{s{s{so}} s[s] sO}}", "apiVersion", kind->api_version, "kind", kind->name,
                  "metadata", "name", vr_object_name(cell), "namespace", vr_object_namespace(cell), "spec",
                  "podSelector", "matchLabels", CELL_LABEL, label_for(vr_object_name(cell)), "policyTypes",
                  "Egress", "egress", rules);
    if (vr_json_same(json_object_get(before, "spec"), json_object_get(policy, "spec")))
        return;
    vr_add_server_fields(kind, policy, before);
    vr_registry_stage(op, kind, before, json_incref(policy), NULL);
}

void vr_egress_reconcile(VrOperator *op)
{
    g_autoptr(GPtrArray) cells = vr_registry_list(op, &vr_kind_cell);
    g_autoptr(GPtrArray) runners = vr_registry_list(op, &vr_kind_runner);
    g_autoptr(GPtrArray) policies = vr_registry_list(op, &vr_kind_network_policy);
    json_auto_t *rules = json_object(); /* by cell */
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < cells->len; i++)
        json_object_set_new(rules, vr_object_name(cells->pdata[i]), json_array());
    for (guint i = 0; i < runners->len; i++)
        add_rules(op, json_object_get(rules, vr_json_text(runners->pdata[i], "status.cell")),
                  runners->pdata[i], seen);
    for (guint i = 0; i < cells->len; i++)
        stage_policy(op, cells->pdata[i], json_object_get(rules, vr_object_name(cells->pdata[i])));
    for (guint i = 0; i < policies->len; i++) {
        const json_t *policy = policies->pdata[i];
        if (!vr_registry_get(op, &vr_kind_cell, vr_object_namespace(policy), vr_object_name(policy)))
            vr_registry_stage(op, &vr_kind_network_policy, policy, NULL, NULL);
    }
}
