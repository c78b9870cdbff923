#include "varroa/model/destination.h"

#include <string.h>

static const struct {
    const char *network, *what;
} never[] = {
    {"169.254.0.0/16", "link-local"},
    {"fe80::/10", "link-local"},
    {"fd00:ec2::254", "a cloud metadata address"},
    {"100.100.100.200", "a cloud metadata address"},
    {"0.0.0.0/8", "not a machine's address"}, /* 0.0.0.0 and :: reach this machine */
    {"::", "not a machine's address"},
    {"224.0.0.0/4", "multicast"},
    {"ff00::/8", "multicast"},
    {"255.255.255.255", "broadcast"},
};

/* IPv6 ranges that a gateway turns into the IPv4 address found at the offset. */
static const struct {
    const char *network;
    size_t offset;
} translated[] = {{"64:ff9b::/96", 12}, {"64:ff9b:1::/48", 12}, {"2002::/16", 2}};

static bool within(const char *network_text, const VrAddress *address)
{
    VrNetwork network;
    return vr_network_parse(network_text, &network, NULL) && vr_network_contains(&network, address);
}

static bool within_any(const json_t *networks, const VrAddress *address)
{
    for (size_t i = 0; i < json_array_size(networks); i++) {
        if (within(json_string_value(json_array_get(networks, i)) ?: "", address))
            return true;
    }
    return false;
}

static bool check_networks(const char *const *networks, GError **error)
{
    for (VrNetwork parsed; *networks; networks++) {
        if (!vr_network_parse(*networks, &parsed, error))
            return false;
    }
    return true;
}

json_t *vr_destination_policy_new(bool allow_loopback, const char *const *allow, const char *const *deny,
                                  GError **error)
{
    if (!check_networks(allow, error) || !check_networks(deny, error))
        return NULL;
    return json_pack("{sb so so}", "loopback", allow_loopback, "allow", vr_json_from_strv(allow), "deny",
                     vr_json_from_strv(deny));
}

void vr_destination_policy_presume_loopback(json_t *policy)
{
    if (!vr_json_bool(policy, "loopback"))
        json_object_update_new(policy, json_pack("{sb sb}", "loopback", true, "presumed", true));
}

bool vr_destination_policy_drop_presumption(json_t *policy)
{
    if (json_object_del(policy, "presumed") < 0)
        return false;
    vr_json_put(policy, "loopback", json_false());
    return true;
}

static bool check_refusals(const json_t *policy, const VrAddress *address, const char *shown, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(never); i++) {
        if (within(never[i].network, address))
            return vr_fail(error, VR_ERROR_FORBIDDEN, "the destination policy always refuses %s, which is %s",
                           shown, never[i].what);
    }
    if (vr_address_is_loopback(address) && !vr_json_bool(policy, "loopback"))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "the destination policy refuses the loopback address %s; an admin can allow it with "
                       "--allow-loopback",
                       shown);
    if (within_any(json_object_get(policy, "deny"), address))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "the destination policy refuses %s; it is in the server's --deny-destination", shown);
    return true;
}

bool vr_destination_check(const json_t *policy, const VrAddress *address, GError **error)
{
    g_autofree char *shown = vr_address_format(address);
    VrAddress reached = *address;
    for (size_t i = 0; i < G_N_ELEMENTS(translated); i++) {
        if (within(translated[i].network, address)) {
            vr_address_parse("0.0.0.0", &reached);
            memcpy(reached.bytes + 12, address->bytes + translated[i].offset, 4);
        }
    }
    if (!check_refusals(policy, address, shown, error) || !check_refusals(policy, &reached, shown, error))
        return false;

    const json_t *allowed = json_object_get(policy, "allow");
    return json_array_size(allowed) == 0 || within_any(allowed, address) || within_any(allowed, &reached) ||
           vr_fail(error, VR_ERROR_FORBIDDEN,
                   "the destination policy refuses %s; it is outside the server's --allow-destination",
                   shown);
}

VrEndpoint *vr_destination_endpoint(const json_t *policy, const char *url, const char *ca_pem, GError **error)
{
    VrEndpoint *endpoint = vr_endpoint_new(url, &(VrTrust){.ca_pem = ca_pem}, error);
    if (!endpoint)
        return NULL;
    endpoint->is_foreign = true;
    endpoint->check_address = vr_destination_check;
    endpoint->policy = json_deep_copy(policy);
    return endpoint;
}
