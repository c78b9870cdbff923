/* NetworkPolicy, in Kubernetes' own shape: the part of it that the operator writes. */
#include "varroa/model/kind.h"

static const VrField block_fields[] = {{"cidr", VR_FIELD_STRING, "One address, as a /32 or a /128."}, {0}};

static const VrField peer_fields[] = {{"ipBlock", VR_FIELD_OBJECT, "The address.", .fields = block_fields},
                                      {0}};

static const VrField port_fields[] = {
    {"protocol", VR_FIELD_STRING, "`TCP`."},
    {"port", VR_FIELD_INTEGER, "The runner's `spec.port`.", .least = 1, .most = 65535},
    {0},
};

static const VrField rule_fields[] = {
    {"to", VR_FIELD_RECORDS, "Where to.", .most = 1, .fields = peer_fields},
    {"ports", VR_FIELD_RECORDS, "On which port.", .most = 1, .fields = port_fields},
    {0},
};

static const VrField selector_fields[] = {
    {"matchLabels", VR_FIELD_MAP, "`varroa.dev/cell`, with the cell's name.", .most = 1}, {0}};

static const VrField spec_fields[] = {
    {"podSelector", VR_FIELD_OBJECT, "The cell's pod.", .fields = selector_fields},
    {"policyTypes", VR_FIELD_LIST, "`Egress`.", .most = 1},
    {"egress", VR_FIELD_RECORDS, "A rule for each address of each ssh runner on the cell.", .most = 1000000,
     .fields = rule_fields},
    {0},
};

static bool refuse_writes(json_t *policy, const json_t *before, GError **error)
{
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "only the operator writes a NetworkPolicy; change the ssh runners, and it follows");
}

const VrKind vr_kind_network_policy = {
    .name = "NetworkPolicy",
    .plural = "networkpolicies",
    .short_name = "netpol",
    .api_version = "networking.k8s.io/v1",
    .description = "The ssh runners that a Cell may dial. The operator writes one for each, under its name.",
    .namespaced = true,
    .readers = VR_ROLE_SERVER_ADMIN,
    .writers = VR_ROLE_SERVER_ADMIN,
    .fields = (const VrField[]){{"spec", VR_FIELD_OBJECT, "The policy.", .fields = spec_fields}, {0}},
    .columns = (const VrColumn[]){{"POD-SELECTOR", "spec.podSelector.matchLabels", false}, {0}},
    .check = refuse_writes,
};
