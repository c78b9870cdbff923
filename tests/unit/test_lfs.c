/* Pointers, and the clone proxy's lists. Nothing here is dialled. */
#include "checkout/lfs.h"
#include "support.h"
#include "varroa/checkout/proxy.h"

#define VERSION "version https://git-lfs.github.com/spec/v1"
#define OID "4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393"
#define NONE ((const char *const[]){NULL})

static bool parses(const char *text, VrLfsPointer *pointer)
{
    return vr_lfs_pointer_parse(text, strlen(text), pointer);
}

Test(lfs, a_pointer_is_read_however_it_was_saved)
{
    static const char *const spellings[] = {
        VERSION "\noid sha256:" OID "\nsize 5000000000\n",
        VERSION "\r\noid sha256:" OID "\r\nsize 5000000000",
        "\nversion https://hawser.github.com/spec/v1\n\noid sha256:" OID "\nsize 5000000000\n\n",
    };
    VrLfsPointer pointer;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        cr_assert(parses(spellings[i], &pointer), "%s", spellings[i]);
        cr_assert(pointer.size == 5000000000 && !pointer.has_extension);
        g_autofree char *name = vr_lfs_object_name(&pointer);
        cr_assert_str_eq(name, "lfs/objects/4d/7a/" OID);
    }
    cr_assert(parses(VERSION "\next-0-zip sha256:" OID "\noid sha256:" OID "\nsize 1\n", &pointer));
    cr_assert(pointer.has_extension);
}

Test(lfs, other_files_are_not_pointers)
{
    g_autofree char *padded = g_strdup_printf("%-1024s", VERSION "\noid sha256:" OID "\nsize 1\n");
    const char *const others[] = {
        "",
        "\n",
        padded,
        VERSION "\noid sha256:" OID "\n",
        VERSION "\nsize 1\noid sha256:" OID "\n",
        VERSION "\noid sha256:" OID "0\nsize 1\n",
        VERSION "\noid sha256:" OID "/..\nsize 1\n",
        VERSION "\noid sha256:" OID "\nsize -1\n",
        VERSION "\noid sha256:" OID "\nsize 9223372036854775808\n",
        VERSION "\noid sha256:" OID "\nsize 1\nsize 2\n",
        VERSION "2\noid sha256:" OID "\nsize 1\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        cr_assert_not(parses(others[i], &(VrLfsPointer){0}), "%s", others[i]);
    cr_assert_not(vr_lfs_pointer_parse(padded, strlen(g_strchomp(padded)) + 1, &(VrLfsPointer){0}));
}

Test(clone_proxy, a_list_covers_domains_and_networks)
{
    g_autoptr(VrCloneProxy) proxy =
        vr_clone_proxy_new("proxy.example:3128/", NULL,
                           VR_WORDS(".Corp.example, 10.0.0.0/8,", "*.b.example fd00::/8"), NONE, NULL);
    cr_assert_str_eq(proxy->url, "http://proxy.example:3128");
    for (const char *const *host = VR_WORDS("corp.example", "a.b.example", "10.1.2.3", "fd00::1", "::1");
         *host; host++)
        cr_assert(vr_clone_proxy_skips(proxy, *host), "%s", *host);
    for (const char *const *host = VR_WORDS("notcorp.example", "corp.example.org", "11.0.0.1"); *host; host++)
        cr_assert_not(vr_clone_proxy_skips(proxy, *host), "%s", *host);
}

Test(clone_proxy, no_address_passes_for_a_name)
{
    g_autoptr(VrCloneProxy) proxy =
        vr_clone_proxy_new("http://proxy", NULL, NONE, VR_WORDS("*", "git.internal"), NULL);
    cr_assert(vr_clone_proxy_resolves(proxy, "git.example", true));
    cr_assert_not(vr_clone_proxy_resolves(proxy, "git.example", false));
    cr_assert(vr_clone_proxy_resolves(proxy, "a.git.internal", false));
    for (const char *const *host =
             VR_WORDS("127.1", "0x7f.0x1", "2130706433", "127.0.0.1.", "::1", "localhost", "localhost.",
                      "a.localhost", "intranet", "other.internal");
         *host; host++)
        cr_assert_not(vr_clone_proxy_resolves(proxy, *host, true), "%s", *host);
}

Test(clone_proxy, bad_settings_are_refused)
{
    for (const char *const *url =
             VR_WORDS("https://p", "socks5://p", "http://", "p:0", "p:70000", "p/proxy.pac");
         *url; url++)
        cr_assert_null(vr_clone_proxy_new(*url, NULL, NONE, NONE, NULL), "%s", *url);
    cr_assert_null(vr_clone_proxy_new("p", "no colon", NONE, NONE, NULL));
    cr_assert_null(vr_clone_proxy_new("p", NULL, VR_WORDS("git.example:443"), NONE, NULL));
    cr_assert_null(vr_clone_proxy_new("p", NULL, NONE, VR_WORDS("10.0.0.0/8"), NULL));
}
