#include "support.h"
#include "varroa/model/image.h"
#include "varroa/model/quantity.h"
#include "varroa/protocol/container_spec.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

Test(image, references_are_read_as_docker_reads_them)
{
    static const char *const cases[][3] = {
        {"debian", "docker.io/library/debian", "debian:latest"},
        {"index.docker.io/debian:12", "docker.io/library/debian", "index.docker.io/debian:12"},
        {"acme/a__b.c:V1", "docker.io/acme/a__b.c", "acme/a__b.c:V1"},
        {"localhost/a", "localhost/a", "localhost/a:latest"},
        {"Reg.Example:5000/a/b", "reg.example:5000/a/b", "Reg.Example:5000/a/b:latest"},
        {"[::1]:5000/a:1@" DIGEST, "[::1]:5000/a", "[::1]:5000/a@" DIGEST},
        {"3f57d9", "docker.io/library/3f57d9", "3f57d9:latest"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(VrImage) image = {0};
        cr_assert(vr_image_parse(cases[i][0], &image, NULL), "%s", cases[i][0]);
        cr_assert_str_eq(image.repository, cases[i][1]);
        cr_assert_str_eq(image.reference, cases[i][2]);
    }
    for (const char *const *bad =
             LIST("", "A", "a/../b", "a:", "a?b", "a:1\n", "-a", "a@sha256:12", DIGEST, &DIGEST[7]);
         *bad; bad++)
        cr_assert_not(vr_check_image(*bad, NULL), "%s", *bad);
}

Test(quantity, sizes_are_read_in_both_spellings)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {
        {"512Mi", 512 << 20}, {"512m", 512 << 20}, {"512M", 512000000}, {"1.5GiB", 1536 << 20}, {"7", 7}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t bytes = 0;
        cr_assert(vr_bytes_parse(cases[i].text, &bytes, NULL));
        cr_assert_eq(bytes, cases[i].bytes);
    }
    for (const char *const *bad = LIST("", "Gi", "-1Gi", "1e9", "1.2.3M", "2 Gi", "9999999Ti", "1Gix"); *bad;
         bad++)
        cr_assert(!vr_check_memory(*bad, NULL) && !vr_check_cpu(*bad, NULL), "%s", *bad);
}

Test(quantity, what_is_written_reads_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 5000; round++) {
        int64_t millis = g_rand_int_range(random, 10, 1024001), bytes = g_rand_int_range(random, 1, 900),
                read;
        for (int times = g_rand_int_range(random, 0, 5), base = round % 2 ? 1000 : 1024; times > 0; times--)
            bytes *= base;
        g_autofree char *cpu = vr_cpu_format(millis), *size = vr_bytes_format(bytes);
        cr_assert(vr_cpu_parse(cpu, &read, NULL) && read == millis, "%s", cpu);
        cr_assert(vr_bytes_parse(size, &read, NULL) && read == bytes, "%s", size);
    }
}

static int64_t size_or(const char *text, int64_t fallback)
{
    vr_bytes_parse(text, &fallback, NULL);
    return fallback;
}

Test(cloud, no_request_gets_past_the_limits)
{
    const char *const *sizes = LIST("", "1Gi", "2Gi", "3Gi", "4Gi");
    for (int each = 0; each < 625; each++) {
        const char *limit = sizes[each % 5], *swap_limit = sizes[each / 5 % 5];
        const char *asked = sizes[each / 25 % 5], *swap_asked = sizes[each / 125];
        if ((*swap_limit && (!*limit || size_or(swap_limit, 0) < size_or(limit, 0))) ||
            (*swap_asked && (!*asked || size_or(swap_asked, 0) < size_or(asked, 0))))
            continue; /* refused when they are written */
        json_auto_t *spec = json_pack("{s{ss* ss*}}", "limits", "memory", *limit ? limit : NULL, "memorySwap",
                                      *swap_limit ? swap_limit : NULL);
        json_auto_t *request = json_pack("{ss* ss*}", "memory", *asked ? asked : NULL, "memorySwap",
                                         *swap_asked ? swap_asked : NULL);
        g_autoptr(VrContainerSpec) granted = vr_container_spec_new(spec, "payments", request, NULL);
        json_auto_t *container = vr_container_spec_to_json(granted);
        int64_t memory = vr_json_int(container, "memory") ?: INT64_MAX,
                with_swap = vr_json_int(container, "memorySwap") ?: INT64_MAX;
        int64_t most_with_swap = size_or(swap_limit, size_or(limit, INT64_MAX));
        cr_assert_eq(memory, MIN(size_or(asked, INT64_MAX), size_or(limit, INT64_MAX)));
        cr_assert(memory <= with_swap && with_swap <= most_with_swap);
        cr_assert_eq(json_array_size(json_object_get(container, "notes")),
                     (size_t)(size_or(asked, 0) > memory) + (size_or(swap_asked, 0) > with_swap));
    }
}
