#include "varroa/client/cell_address.h"

#include <string.h>

#include "varroa/base/text.h"

VrCellAddress vr_cell_address(const json_t *entry, VrEndpoint *operator_endpoint)
{
    const char *url = vr_json_str(entry, "url"), *login = vr_json_text(entry, "login");
    g_autofree char *encoded = g_base64_encode((const guchar *)login, strlen(login));
    return (VrCellAddress){
        .endpoint =
            url ? vr_endpoint_new(url, &(VrTrust){.fingerprint = vr_json_str(entry, "fingerprint")}, NULL)
                : vr_endpoint_ref(operator_endpoint),
        .authorization = g_strconcat("Basic ", encoded, NULL),
    };
}

void vr_cell_address_clear(VrCellAddress *address)
{
    g_clear_pointer(&address->endpoint, vr_endpoint_unref);
    g_clear_pointer(&address->authorization, vr_secret_free);
}
