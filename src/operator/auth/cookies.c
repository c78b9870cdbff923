#include "cookies.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"

/* A browser gives a host's cookies to all of its ports, so each installation has names of its own. */
static char *start_of(const VrOperator *op, const char *purpose)
{
    g_autofree char *mark = vr_store_derive(op->store, "cookie name");
    return g_strdup_printf("varroa-%s-%.8s=", purpose, mark);
}

GStrv vr_cookie_values(const VrCall *call, const char *purpose)
{
    g_autofree char *start = start_of(call->op, purpose);
    g_auto(GStrv) cookies = g_strsplit(vr_request_header(call->request, "cookie") ?: "", ";", -1);
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (char **cookie = cookies; *cookie; cookie++) {
        if (g_str_has_prefix(g_strstrip(*cookie), start))
            g_strv_builder_add(values, *cookie + strlen(start));
    }
    return g_strv_builder_end(values);
}

void vr_cookie_set(const VrCall *call, const char *purpose, const char *value, int64_t lifetime_ms,
                   VrCookieReach reach)
{
    /* The browser's own word holds behind a proxy too. */
    const char *origin = vr_request_header(call->request, "origin") ?: call->op->public_url;
    bool secure = origin ? g_str_has_prefix(origin, "https:") : call->op->fingerprint != NULL;
    g_autofree char *start = start_of(call->op, purpose);
    char *cookie =
        g_strdup_printf("%s%s; Path=/; Max-Age=%" G_GINT64_FORMAT "%s; SameSite=%s%s", start, value,
                        lifetime_ms / VR_SECOND, reach == VR_COOKIE_FOR_PAGE ? "" : "; HttpOnly",
                        reach == VR_COOKIE_STRICT ? "Strict" : "Lax", secure ? "; Secure" : "");
    vr_request_add_header(call->request, "Set-Cookie", cookie);
    vr_secret_free(cookie);
}

/* SameSite alone would let in the host's other ports and sibling domains, where builds may be serving. */
bool vr_cookie_check_site(const VrCall *call, GError **error)
{
    const char *site = vr_request_header(call->request, "sec-fetch-site");
    return !site || vr_str_equal(site, "same-origin") || vr_str_equal(site, "none") ||
           vr_fail(
               error, VR_ERROR_FORBIDDEN,
               "a session works only from the dashboard's own pages; open the dashboard, or send a token");
}
