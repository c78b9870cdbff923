#include "fake_operator.h"

#include <criterion/criterion.h>

#include "fake_clock.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

static char *directory;
static VrLoop *loop;
static VrHttpServer *server;

static VrOperator *open_operator(void)
{
    loop = vr_loop_new("operator");
    server = vr_http_server_new(VR_MINUTE);
    const VrOperatorSetup setup = {.data_directory = directory,
                                   .link_url = "http://127.0.0.1",
                                   .has_cell = true,
                                   .limits = {15 * VR_SECOND, 1 << 20, 24 * VR_HOUR, 100},
                                   .objects = VR_OBJECTS_LOCAL};
    g_autoptr(GError) error = NULL;
    VrOperator *op = vr_operator_new(loop, server, &setup, &error);
    cr_assert(op, "%s", error ? error->message : "");
    return op;
}

static void close_operator(VrOperator *op)
{
    vr_operator_free(op);
    vr_http_server_free(server);
    vr_loop_free(loop);
}

VrOperator *fake_operator_new(void)
{
    fake_clock_start();
    directory = g_dir_make_tmp("varroa-XXXXXX", NULL);
    return open_operator();
}

VrOperator *fake_operator_restart(VrOperator *op)
{
    close_operator(op);
    return open_operator();
}

void fake_operator_free(VrOperator *op)
{
    close_operator(op);
    vr_directory_remove(directory);
    g_clear_pointer(&directory, g_free);
}

json_t *fake_json(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_loads(quoted, 0, NULL);
    cr_assert(value, "not JSON: %s", text);
    return value;
}

void fake_operator_apply(VrOperator *op, const VrKind *kind, const char *name, const char *spec)
{
    const char *namespace = kind == &vr_kind_cell ? VR_SYSTEM_NAMESPACE : NULL;
    json_auto_t *input = json_pack("{s{ss ss*} so}", "metadata", "name", name, "namespace", namespace, "spec",
                                   fake_json(spec));
    const json_t *before = vr_registry_get(op, kind, namespace, name);
    g_autoptr(GError) error = NULL;
    json_t *object = vr_kind_admit(kind, input, before, &error);
    cr_assert(object, "%s", error ? error->message : "");
    vr_add_server_fields(kind, object, before);
    cr_assert(vr_registry_stage(op, kind, before, object, NULL));
    vr_registry_commit(op);
}

VrTenant *fake_operator_add_team(VrOperator *op, const char *name, const char *pipelines)
{
    g_autofree char *spec = g_strdup_printf(
        "{'namespaces': ['team-%s'], 'pipelines': {'agentNamespace': 'team-%s' %s}}", name, name, pipelines);
    fake_operator_apply(op, &vr_kind_team, name, spec);
    return vr_fleet_tenant(op, name);
}

VrFleetNode *fake_operator_add_runner(VrOperator *op, const char *name, const char *team)
{
    g_autofree char *spec = g_strdup_printf(
        "{'team': '%s', 'launcher': 'inbound', 'remoteFS': '/work', 'numExecutors': 1}", team);
    fake_operator_apply(op, &vr_kind_runner, name, spec);
    VrFleetNode *node;
    vr_table_foreach (vr_fleet_nodes(op), node) {
        if (!vr_str_equal(node->owner->name, name))
            continue;
        json_auto_t *report =
            json_pack("[{ss ss sb}]", "name", node->view.name, "revision", node->revision, "online", true);
        vr_fleet_take_cell_report(op, node->cell, report);
        vr_registry_commit(op);
        vr_reconcilers_settle(op);
        return node;
    }
    cr_assert_fail("the runner %s has no node", name);
    return NULL;
}
