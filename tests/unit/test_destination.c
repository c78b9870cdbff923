/* Only the classifier is asked, except that the last test dials a socket of its own. */
#include <poll.h>

#include "support.h"
#include "varroa/base/file.h"
#include "varroa/base/http_client.h"
#include "varroa/model/destination.h"

static void expect(const char *policy_text, bool allowed, const char *const *addresses)
{
    json_auto_t *policy = json_of(policy_text);
    for (; *addresses; addresses++) {
        VrAddress address;
        cr_assert(vr_address_parse(*addresses, &address), "%s", *addresses);
        cr_assert_eq(vr_destination_check(policy, &address, NULL), allowed, "%s under %s", *addresses,
                     policy_text);
    }
}

Test(destination, link_local_is_refused_in_every_spelling_whatever_the_policy)
{
    expect("{'loopback': true, 'allow': ['0.0.0.0/0', '::/0']}", false,
           LIST("169.254.169.254", "169.254.0.0", "169.254.255.255", "::ffff:169.254.169.254",
                "::ffff:a9fe:a9fe", "64:ff9b::169.254.169.254", "2002:a9fe:a9fe::", "fe80::1", "febf::1",
                "fd00:ec2::254", "0.0.0.0", "::", "224.0.0.1", "ff02::1", "255.255.255.255"));
}

Test(destination, ordinary_addresses_pass_by_default)
{
    expect("{}", true,
           LIST("169.253.255.255", "169.255.0.0", "10.1.2.3", "192.0.2.1", "2001:db8::1", "fec0::1",
                "64:ff9b::192.0.2.1"));
}

Test(destination, loopback_needs_leave)
{
    const char *const *loopback =
        LIST("127.0.0.1", "127.255.255.254", "::1", "::ffff:127.0.0.1", "64:ff9b::127.0.0.1");
    expect("{}", false, loopback);
    expect("{'allow': ['127.0.0.0/8', '::1']}", false, loopback);
    expect("{'loopback': true}", true, loopback);
}

Test(destination, an_admin_narrows_the_rest_and_deny_wins)
{
    const char *policy = "{'allow': ['10.16.0.0/12', '2001:db8::/33'], 'deny': ['10.20.0.5']}";
    expect(policy, true, LIST("10.16.0.0", "10.31.255.255", "10.20.0.4", "2001:db8:7fff::1"));
    expect(policy, false,
           LIST("10.15.255.255", "10.32.0.0", "10.20.0.5", "::ffff:10.20.0.5", "64:ff9b::10.20.0.5",
                "2001:db8:8000::1"));
}

/* How a request to a listener that never answers fails, and whether the listener was dialled. */
static void expect_request(const char *policy_text, const char *host, VrErrorCode code, bool dialled)
{
    unsigned port = 0;
    g_auto(VrFd) listener = vr_listen_tcp("127.0.0.1", &port, NULL);
    g_autofree char *url = g_strdup_printf("http://%s:%u", host, port);
    json_auto_t *policy = json_of(policy_text);
    g_autoptr(VrEndpoint) endpoint = vr_destination_endpoint(policy, url, NULL, NULL);
    VrHttpClient *client = vr_http_client_new(NULL);
    g_auto(VrResponse) response = {0};
    vr_fetch_wait(client, &(VrFetchSpec){endpoint, .path = "/", .timeout_ms = dialled ? 500 : 0}, &response);
    vr_http_client_free(client);
    cr_assert_eq(response.error->code, (int)code, "%s: %s", host, response.error->message);
    cr_assert_eq(poll(&(struct pollfd){listener, POLLIN}, 1, 0), dialled, "%s", host);
}

Test(destination, a_request_is_judged_by_the_address_that_its_host_resolves_to, .timeout = 60)
{
    expect_request("{}", "127.0.0.1", VR_ERROR_FORBIDDEN, false);
    expect_request("{}", "localhost", VR_ERROR_FORBIDDEN, false);
    expect_request("{}", "2130706433", VR_ERROR_FORBIDDEN, false);
    expect_request("{'loopback': true}", "127.0.0.1", VR_ERROR_EXPIRED, true);
}
