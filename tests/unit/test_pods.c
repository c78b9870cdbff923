#include "support.h"
#include "varroa/base/text.h"
#include "varroa/kube/diagnosis.h"
#include "varroa/model/kind.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"
#include "varroa/protocol/container_spec.h"
#include "varroa/queue/schedule.h"

#define TOOL(fields) "{'spec': {'containers': [{'name': 'tool', 'image': 'busybox', " fields "}]}}"
#define SPEC(fields) "{'spec': {" fields "}}"
#define VOLUME(fields) SPEC("'volumes': [{'name': 'v', " fields "}]")

static json_t *admit(const char *spec)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *given = json_pack("{ss ss s{ss} so}", "apiVersion", VR_API_VERSION, "kind", "Cloud",
                                   "metadata", "name", "pods", "spec", json_of(spec));
    json_auto_t *cloud = vr_kind_admit(&vr_kind_cloud, given, NULL, &error);
    cr_assert_not_null(cloud, "%s", error->message);
    return json_incref(json_object_get(cloud, "spec"));
}

/* Steals @template. */
static json_t *ask(const json_t *spec, const char *team, json_t *template, GError **error)
{
    json_auto_t *request = json_pack("{so}", "pod", template);
    g_autoptr(VrContainerSpec) granted = vr_container_spec_new(spec, team, request, error);
    return granted ? vr_container_spec_to_json(granted) : NULL;
}

static json_t *layer(const char *pod)
{
    return json_pack("{s[o]}", "layers", json_of(pod));
}

static void assert_refused(const json_t *spec, const char *team, const char *pod, const char *field,
                           const char *advice)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *granted = ask(spec, team, layer(pod), &error);
    cr_assert_null(granted, "%s", pod);
    cr_assert(strstr(error->message, field) && strstr(error->message, advice), "%s", error->message);
}

static void assert_granted(const json_t *spec, const char *team, const char *pod)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *granted = ask(spec, team, layer(pod), &error);
    cr_assert_not_null(granted, "%s", error->message);
}

static const struct {
    const char *pod, *field, *allowance;
} guarded[] = {
    {TOOL("'securityContext': {'privileged': true}"), "containers[tool].securityContext.privileged",
     "'privileged': true"},
    {TOOL("'securityContext': {'privileged': 'true'}"), "securityContext.privileged", "'privileged': true"},
    {TOOL("'securityContext': {'capabilities': {'add': ['SYS_ADMIN']}}"), "capabilities.add[0]",
     "'privileged': true"},
    {TOOL("'securityContext': {'procMount': 'Unmasked'}"), "procMount", "'privileged': true"},
    {TOOL("'volumeMounts': [{'name': 'v', 'mountPropagation': 'Bidirectional'}]"), "mountPropagation",
     "'privileged': true"},
    {SPEC("'securityContext': {'seccompProfile': {'type': 'Unconfined'}}"), "seccompProfile.type",
     "'privileged': true"},
    {SPEC("'securityContext': {'sysctls': [{'name': 'kernel.x', 'value': '1'}]}"), "sysctls",
     "'privileged': true"},
    {SPEC("'containers': [{'name': 'jnlp', 'securityContext': {'privileged': true}}]"), "containers[jnlp]",
     "'privileged': true"},
    {SPEC("'initContainers': [{'name': 'i', 'image': 'a', 'securityContext': {'privileged': true}}]"),
     "initContainers[i]", "'privileged': true"},
    {SPEC("'hostNetwork': true"), "spec.hostNetwork", "'hostNamespaces': true"},
    {SPEC("'hostPID': true"), "spec.hostPID", "'hostNamespaces': true"},
    {SPEC("'hostIPC': true"), "spec.hostIPC", "'hostNamespaces': true"},
    {TOOL("'ports': [{'containerPort': 1, 'hostPort': 22}]"), "hostPort", "'hostNamespaces': true"},
    {VOLUME("'hostPath': {'path': '/var/run/docker.sock'}"), "volumes[v].hostPath.path",
     "'hostPaths': ['/var/run/docker.sock']"},
    {VOLUME("'persistentVolumeClaim': {'claimName': 'cache'}"), "claimName", "'claims': ['cache']"},
    {SPEC("'serviceAccountName': 'deploy'"), "spec.serviceAccountName", "'serviceAccounts': ['deploy']"},
    {SPEC("'serviceAccount': 'deploy'"), "spec.serviceAccount", "'serviceAccounts': ['deploy']"},
    {VOLUME("'secret': {'secretName': 'key'}"), "secret.secretName", "'secrets': ['key']"},
    {VOLUME("'projected': {'sources': [{'secret': {'name': 'key'}}]}"), "sources[0].secret.name",
     "'secrets': ['key']"},
    {TOOL("'env': [{'name': 'A', 'valueFrom': {'secretKeyRef': {'name': 'key', 'key': 'k'}}}]"), "env[A]",
     "'secrets': ['key']"},
    {TOOL("'envFrom': [{'secretRef': {'name': 'key'}}]"), "secretRef.name", "'secrets': ['key']"},
    {SPEC("'imagePullSecrets': [{'name': 'key'}]"), "imagePullSecrets[key]", "'secrets': ['key']"},
    {SPEC("'tolerations': [{'operator': 'Exists'}]"), "tolerations[0]", "'scheduling': true"},
    {SPEC("'affinity': {'nodeAffinity': {}, 'podAntiAffinity': "
          "{'preferredDuringSchedulingIgnoredDuringExecution': [],"
          " 'requiredDuringSchedulingIgnoredDuringExecution': [{'topologyKey': 'zone'}]}}"),
     "podAntiAffinity.required", "'scheduling': true"},
    {SPEC("'nodeName': 'signing'"), "nodeName", "'scheduling': true"},
    {"{'metadata': {'annotations': {'iam.example/role': 'admin'}}}", "iam.example/role",
     "'annotations': ['iam.example/role']"},
};

Test(pods, each_power_takes_its_own_allowance_for_that_team)
{
    for (size_t given = 0; given < G_N_ELEMENTS(guarded); given++) {
        g_autofree char *text = g_strdup_printf("{'kubernetes': {'allowances': [{'teams': ['a'], %s}]}}",
                                                guarded[given].allowance);
        json_auto_t *spec = admit(text);
        for (size_t asked = 0; asked < G_N_ELEMENTS(guarded); asked++) {
            g_auto(GStrv) parts = g_strsplit(guarded[asked].allowance, "'", -1);
            g_autofree char *advice = g_strjoinv("", parts);
            assert_refused(spec, "b", guarded[asked].pod, guarded[asked].field, advice);
            if (vr_str_equal(guarded[given].allowance, guarded[asked].allowance))
                assert_granted(spec, "a", guarded[asked].pod);
            else
                assert_refused(spec, "a", guarded[asked].pod, guarded[asked].field, advice);
        }
    }
}

Test(pods, what_no_allowance_gives)
{
    static const char *const refused[][3] = {
        {"{'metadata': {'labels': {'varroa.dev/team': 'b'}}}", "varroa.dev/team", "reserved"},
        {"{'metadata': {'labels': {'Varroa-Tenant-b': 'x'}}}", "labels", "reserved"},
        {"{'metadata': {'labels': {'jenkins/label': 'varroa-tenant-b'}}}", "jenkins/label", "reserved"},
        {"{'metadata': {'labels': {'batch.kubernetes.io/job-name': 'x'}}}", "job-name", "reserved"},
        {"{'metadata': {'namespace': 'kube-system'}}", "metadata.namespace", "spec.kubernetes.namespace"},
        {"{'metadata': {'ownerReferences': []}}", "ownerReferences", "not a field"},
        {"{'kind': 'Deployment'}", "", "must be a Pod"},
        {"{'containers': []}", "containers", "indentation"},
        {SPEC("'ephemeralContainers': []"), "ephemeralContainers", "not a field"},
        {SPEC("'HostNetwork': true"), "HostNetwork", "hostNetwork"},
        {SPEC("'nodeSelector': {'pool': 'signing'}"), "nodeSelector.pool", "spec.kubernetes.nodeSelector"},
        {SPEC("'automountServiceAccountToken': true"), "automount", "serviceAccountName"},
        {SPEC("'containers': {}"), "spec.containers", "must be a list"},
        {SPEC("'containers': [{'name': 'tool'}]"), "containers[tool]", "image is required"},
        {SPEC("'containers': [{'name': 'a&b', 'image': 'a'}]"), "containers[a&b]", "its name"},
        {SPEC("'initContainers': [{'name': 'jnlp', 'image': 'a'}]"), "containers[jnlp]", "another container"},
        {"{'spec': ['a']}", "its YAML", "must be a Pod"},
        {VOLUME("'nfs': {}"), "volumes[v].nfs", "not a field"},
        {VOLUME("'hostPath': {'path': '/cache/../etc'}"), "hostPath.path", "hostPaths"},
        {VOLUME("'hostPath': {'path': '/cache/link'}"), "hostPath.path", "hostPaths"},
        {VOLUME("'hostPath': {}"), "hostPath", "needs a path"},
        {VOLUME("'persistentVolumeClaim': {'readOnly': true}"), "persistentVolumeClaim", "needs a claimName"},
        {VOLUME("'secret': {'secretName': 'shared'}"), "secretName", "secrets: [shared]"},
        {VOLUME("'projected': {'sources': [{'serviceAccountToken': {}}]}"), "serviceAccountToken",
         "serviceAccountName"},
        {TOOL("'readinessProbe': {'httpGet': {'host': 'db', 'port': 1}}"), "httpGet.host", "not a field"},
        {TOOL("'volumeMounts': [{'name': 'v', 'mountPath': '/varroa'}]"), "containers[tool]", "workspace"},
        {TOOL("'resources': {'limits': {'memory': 'lots'}}"), "containers[tool].resources", "must be a size"},
    };
    json_auto_t *spec =
        admit("{'kubernetes': {'nodeSelector': {'pool': 'builds'}, 'imagePullSecrets': ['shared'], "
              "'tolerations': [{'key': 'builds', 'operator': 'Exists'}], "
              "'volumeClaims': [{'claimName': 'cache', 'mountPath': '/cache'}], "
              "'allowances': [{'teams': ['a'], 'privileged': true, 'hostNamespaces': true, 'hostPaths': "
              "['/cache']}]}}");
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_refused(spec, "a", refused[i][0], refused[i][1], refused[i][2]);
    assert_granted(
        spec, "b",
        TOOL("'securityContext': {'privileged': false, 'seccompProfile': {'type': 'RuntimeDefault'}}"));
    assert_granted(spec, "b",
                   SPEC("'imagePullSecrets': [{'name': 'shared'}], 'tolerations': [{'key': 'builds', "
                        "'operator': 'Exists'}]"));
    assert_granted(spec, "b", VOLUME("'persistentVolumeClaim': {'claimName': 'cache'}"));
}

Test(pods, later_layers_win_and_only_the_final_pod_is_judged)
{
    json_auto_t *spec =
        admit("{'kubernetes': {'podTemplates': [{'name': 'base', 'yaml': 'spec: {hostPID: true, containers: "
              "[{name: tool, image: old, tty: true, args: [a, b], env: [{name: A, value: 1}, {name: B, "
              "value: x}]}, "
              "{name: jnlp, image: agent, args: [x]}]}'}]}}");
    const char *heir =
        TOOL("'args': ['c'], 'workingDir': null, 'env': [{'name': 'B', 'value': true}, {'name': 'C'}]");
    g_autoptr(GError) error = NULL;
    cr_assert_null(
        ask(spec, "a", json_pack("{s[s] s[o]}", "inheritFrom", "base", "layers", json_of(heir)), &error));
    cr_assert(strstr(error->message, "spec.hostPID"));

    json_auto_t *granted =
        ask(spec, "a",
            json_pack("{s[ss] s[oo]}", "inheritFrom", "default", "base", "layers", json_of(heir),
                      json_of(SPEC("'hostPID': false, 'volumes': [{'name': 'v', 'configMap': {'name': 'c', "
                                   "'defaultMode': '0400'}}]"))),
            NULL);
    json_t *containers = vr_json_at(granted, "pod.spec.containers");
    for (size_t i = 0; i < json_array_size(containers); i++)
        json_object_del(json_array_get(containers, i), "resources");
    json_auto_t *expected = json_of("[{'name': 'tool', 'image': 'busybox', 'tty': true, 'args': ['c'], "
                                    "'env': [{'name': 'A', 'value': '1'}, "
                                    "{'name': 'B', 'value': 'true'}, {'name': 'C'}]}, {'name': 'jnlp'}]");
    cr_assert(json_equal(containers, expected));
    cr_assert_eq(
        vr_json_int(json_array_get(vr_json_at(granted, "pod.spec.volumes"), 0), "configMap.defaultMode"),
        0400);
    g_autofree char *notes = vr_json_join(json_object_get(granted, "notes"), "\n");
    cr_assert(strstr(notes, "no pod template \"default\"") && strstr(notes, "in place of agent"), "%s",
              notes);
}

static int64_t amount_at(const json_t *container, const char *path)
{
    int64_t amount = 0;
    (g_str_has_suffix(path, "cpu") ? vr_cpu_parse : vr_bytes_parse)(vr_json_text(container, path), &amount,
                                                                    NULL);
    return amount;
}

Test(pods, no_template_gets_past_the_limits)
{
    json_auto_t *spec = admit("{'limits': {'cpu': 4, 'memory': '4Gi'}, 'kubernetes': {}}");
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 300; round++) {
        json_t *containers = json_array();
        for (int left = g_rand_int_range(random, 1, 6); left > 0; left--) {
            json_t *container = json_pack("{so ss}", "name", json_sprintf("c%d", left), "image", "a");
            for (const char *const *path = LIST("resources.requests.cpu", "resources.limits.cpu",
                                                "resources.requests.memory", "resources.limits.memory");
                 *path; path++) {
                const char *amount =
                    pick(random, g_str_has_suffix(*path, "cpu") ? LIST("", "", "0", "500m", "3", "64")
                                                                : LIST("", "", "0", "512Mi", "3G", "64Gi"));
                vr_json_put_str(container, *path, *amount ? amount : NULL);
            }
            json_array_append_new(containers, container);
        }
        json_auto_t *granted = ask(spec, "a",
                                   json_pack("{s[{s{so}}]}", "layers", "spec",
                                             round % 2 ? "containers" : "initContainers", containers),
                                   NULL);
        cr_assert_not_null(granted);
        json_auto_t *all = vr_pod_containers(json_object_get(granted, "pod"));
        int64_t cpu = 0, memory = 0;
        size_t index;
        json_t *each;
        json_array_foreach (all, index, each) {
            cr_assert(amount_at(each, "resources.limits.cpu") >=
                      MAX(amount_at(each, "resources.requests.cpu"), 1));
            cr_assert(amount_at(each, "resources.limits.memory") >=
                      MAX(amount_at(each, "resources.requests.memory"), 1));
            cpu += amount_at(each, "resources.limits.cpu");
            memory += amount_at(each, "resources.limits.memory");
        }
        /* No container gets less than 0.01 CPUs and 16Mi. */
        cr_assert_leq(cpu, 4000 + 10 * (int64_t)index);
        cr_assert_leq(memory, (4096 + 16 * (int64_t)index) << 20);
    }
}

Test(pods, stated_amounts_are_kept_where_the_others_can_give_way)
{
    json_auto_t *spec = admit("{'limits': {'memory': '4Gi'}, 'kubernetes': {}}");
    json_auto_t *granted =
        ask(spec, "a",
            layer(TOOL("'resources': {'requests': {'cpu': '500m'}, 'limits': {'cpu': 3, 'memory': '3Gi'}}")),
            NULL);
    const json_t *tool = json_array_get(vr_json_at(granted, "pod.spec.containers"), 0),
                 *agent = json_array_get(vr_json_at(granted, "pod.spec.containers"), 1);
    json_auto_t *expected =
        json_of("[{'requests': {'cpu': '0.5', 'memory': '3Gi', 'ephemeral-storage': '0'}, 'limits': {'cpu': "
                "'3', 'memory': '3Gi', 'ephemeral-storage': '2Gi'}}, "
                "{'requests': {'cpu': '0', 'memory': '0', 'ephemeral-storage': '0'}, 'limits': {'cpu': '2', "
                "'memory': '1Gi', 'ephemeral-storage': '2Gi'}}]");
    cr_assert(json_equal(json_object_get(tool, "resources"), json_array_get(expected, 0)));
    cr_assert(json_equal(json_object_get(agent, "resources"), json_array_get(expected, 1)));
    cr_assert_eq(json_array_size(json_object_get(granted, "notes")), 0);
}

Test(pods, a_request_goes_only_to_a_cloud_that_can_meet_it)
{
    json_auto_t *docker = admit("{'docker': {'host': 'unix:///s'}, 'limits': {'networks': ['lan']}}"),
                *cluster = admit("{'kubernetes': {}}");
    g_auto(GStrv) labels = vr_render_labels("a", NULL);
    VrNode nodes[] = {{"engine", labels, .pool = &(VrPool){.spec = docker}},
                      {"pods", labels, .pool = &(VrPool){.spec = cluster}},
                      {"box", labels}};
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        g_ptr_array_add(all, &nodes[i]);
    static const char *const cases[][2] = {
        {"{'image': 'a', 'network': 'none'}", "engine pods "},
        {"{'image': 'a', 'network': 'lan'}", "engine "},
        {"{'image': 'a', 'network': 'other'}", "engine pods "},
        {"{'image': 'a', 'memorySwap': '1Gi'}", "engine "},
        {"{'pod': {}}", "pods "},
        {"{'pod': {'cloud': 'pods'}}", "pods "},
        {"{'pod': {'cloud': 'engine'}}", "engine "},
        {"{'image': 'a', 'services': [{'name': 'db', 'image': 'b'}]}", "engine pods "},
        {"{'services': [{'name': 'db', 'image': 'b'}]}", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *request = json_of(cases[i][0]);
        VrDemand demand = {.team = "a"};
        vr_demand_describe(&demand, request, all);
        g_autoptr(GString) serving = g_string_new(NULL);
        for (size_t node = 0; node < G_N_ELEMENTS(nodes); node++) {
            if (vr_node_could_serve(&nodes[node], &demand))
                g_string_append_printf(serving, "%s ", nodes[node].name);
        }
        cr_assert_str_eq(serving->str, cases[i][1], "%s: %s", cases[i][0], serving->str);
    }
}

Test(pods, an_engine_refuses_by_name_what_it_cannot_run)
{
    static const char meaningless[] = "has no meaning on a Docker cloud";
    static const char *const refused[][3] = {
        {SPEC("'nodeSelector': {'a': 'b'}"), "spec.nodeSelector",
         "add nodeSelector to the cloud's spec.docker.ignored"},
        {SPEC("'hostNetwork': true"), "spec.hostNetwork", meaningless},
        {"{'metadata': {'namespace': 'a'}}", "metadata.namespace", meaningless},
        {VOLUME("'secret': {'secretName': 'a'}"), "spec.volumes[v].secret", meaningless},
        {TOOL("'env': [{'name': 'A', 'valueFrom': {'fieldRef': {}}}]"), "[tool].env[A].valueFrom",
         meaningless},
        {TOOL("'ports': [{'hostPort': 80}]"), "[tool].ports[0].hostPort", meaningless},
        {TOOL("'readinessProbe': {'httpGet': {'port': 80}}"), "readinessProbe.httpGet", meaningless},
        {TOOL("'securityContext': {'seccompProfile': {'type': 'Unconfined'}}"), "seccompProfile",
         meaningless},
        {TOOL("'readinessProbe': {'tcpSocket': {'port': 'absent'}}"), "readinessProbe",
         "a port's number or name"},
        {TOOL("'comand': ['cat']"), "[tool].comand", "did you mean"},
        {TOOL("'securityContext': {'privileged': true}"), "privileged", "spec.docker.allowances"},
        {TOOL("'securityContext': {'capabilities': {'add': ['SYS_ADMIN']}}"), "add",
         "spec.docker.allowances"},
        {VOLUME("'hostPath': {'path': '/'}"), "hostPath.path", "spec.docker.allowances"},
        {VOLUME("'hostPath': {'type': 'Directory'}"), "hostPath", "needs a path"},
        {VOLUME("'emptyDir': {'sizeLimit': '1Gi'}"), "volumes[v]", "with the medium Memory"},
        {TOOL("'volumeMounts': [{'name': 'workspace-volume', 'mountPath': '/a,source=/'}]"), "[tool]",
         "none of"},
        {TOOL("'volumeMounts': [{'name': 'other', 'mountPath': '/a'}]"), "[tool]",
         "which spec.volumes lacks"},
        {SPEC("'hostAliases': [{'ip': 'host-gateway', 'hostnames': ['a']}]"), "hostAliases", "an ip"},
    };
    json_auto_t *spec =
        admit("{'docker': {'host': 'unix:///s', 'ignoredPodFields': ['tolerations', 'privileged']}}");
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_refused(spec, "a", refused[i][0], refused[i][1], refused[i][2]);
    assert_granted(spec, "a",
                   SPEC("'tolerations': [{'key': 'a'}], 'hostNetwork': false, 'restartPolicy': 'Never'"));
    assert_granted(spec, "a", VOLUME("'persistentVolumeClaim': {'claimName': 'any'}"));
}

/* The whole volume would show it every team's. */
Test(pods, no_template_reaches_the_store)
{
    json_auto_t *spec = admit("{'kubernetes': {'store': {'hostPath': '/stores'}}}");
    assert_refused(spec, "a", TOOL("'volumeMounts': [{'name': 'varroa-store', 'mountPath': '/a'}]"), "[tool]",
                   "cloud's own");
    assert_refused(spec, "a", SPEC("'volumes': [{'name': 'varroa-store'}]"), "volumes[varroa-store]",
                   "cloud's own");
}

/* The test cluster has one node and cgroup v1, so it never says these. */
Test(pods, what_larger_clusters_say)
{
    static const char *const causes[][2] = {
        {"0/5 nodes are available: 2 Insufficient cpu, 3 node(s) had untolerated taint {control-plane: }.",
         "InsufficientResources"},
        {"Multi-Attach error for volume \"pvc-1\" Volume is already used by pod(s) a", "VolumeOnOneNode"},
        {"admission webhook \"policy.example\" denied the request: no", "AdmissionRefused"},
        {"pods \"a\" is forbidden: error looking up service account b/c: serviceaccount \"c\" not found",
         "NotSetUp"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        cr_assert_str_eq(vr_kube_advise(causes[i][0]).code, causes[i][1]);

    json_auto_t *asked = json_of("{'containers': [{'name': 'builder', 'resources': {'limits': {'memory': "
                                 "'2Gi'}}}, {'name': 'helper'}]}");
    json_auto_t *pod = json_of("{'spec': {'nodeName': 'n'}, 'status': {'containerStatuses': [{'name': "
                               "'builder', 'state': {'running': {}}}, "
                               "{'name': 'helper', 'state': {'running': {}}}, {'name': 'injected', 'state': "
                               "{'terminated': {'exitCode': 1}}}]}}");
    cr_assert_eq(vr_kube_judge_pod(pod, asked).state, VR_POD_RUNNING);
    vr_json_put(json_array_get(vr_json_at(pod, "status.containerStatuses"), 0), "state",
                json_of("{'terminated': {'exitCode': 137, 'reason': 'OOMKilled'}}"));
    VrPodVerdict verdict = vr_kube_judge_pod(pod, asked);
    cr_assert(verdict.state == VR_POD_FAILED && strstr(verdict.message, "limit of 2Gi; raise --memory"));
    g_free(verdict.message);
}
