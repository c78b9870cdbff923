#include "varroa/client/cell_address.h"

#include <string.h>

#include "varroa/base/text.h"

VrCellAddress vr_cell_address(const json_t *entry, VrEndpoint *operator_endpoint)
{
    const char *url = vr_json_str(entry, "url"), *login = vr_json_text(entry, "login");
    g_autofree char *encoded = g_base64_encode((const guchar *)login, strlen(login));
    const VrTrust trust = {.fingerprint = vr_json_str(entry, "fingerprint"),
                           .ca_pem = vr_json_str(entry, "caCertificate")};
    bool is_jenkins = vr_str_equal(vr_json_str(entry, "engine"), "jenkins");
    VrEndpoint *endpoint = url          ? vr_endpoint_new(url, &trust, NULL)
                           : is_jenkins ? NULL
                                        : vr_endpoint_ref(operator_endpoint);
    if (endpoint && is_jenkins)
        endpoint->is_foreign = true;
    return (VrCellAddress){endpoint, g_strconcat("Basic ", encoded, NULL), is_jenkins};
}

void vr_cell_address_clear(VrCellAddress *address)
{
    g_clear_pointer(&address->endpoint, vr_endpoint_unref);
    g_clear_pointer(&address->authorization, vr_secret_free);
}
