#include "varroa/model/image.h"

#include <string.h>

#include "varroa/base/text.h"

#define PART "[a-z0-9]++(?:(?:\\.|__?|-++)[a-z0-9]++)*+"
#define HOST "(?:[A-Za-z0-9.-]++|\\[[0-9a-fA-F:]++\\])(?::[0-9]{1,5})?"
#define MAX_BYTES 512
#define MAX_NAME_BYTES 230 /* engines allow 255, with "docker.io/library/" in front */

static bool is_registry(const char *first_part)
{
    return strpbrk(first_part, ".:") || vr_str_equal(first_part, "localhost");
}

static bool is_sound(const char *registry, const char *path, const char *tag, const char *digest)
{
    return g_regex_match_simple("^" HOST "\\z", registry, 0, 0) &&
           g_regex_match_simple("^" PART "(?:/" PART ")*\\z", path, 0, 0) &&
           (!tag || g_regex_match_simple("^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}\\z", tag, 0, 0)) &&
           (!digest || g_regex_match_simple("^sha256:[0-9a-f]{64}\\z", digest, 0, 0));
}

/* Ends @text at the @separator found, and returns what followed it. */
static char *cut_at(char *separator)
{
    if (separator)
        *separator++ = '\0';
    return separator;
}

bool vr_image_parse(const char *text, VrImage *image, GError **error)
{
    g_autofree char *name = g_strdup(text);
    const char *digest = cut_at(strchr(name, '@'));
    const char *tag = cut_at(strchr(strrchr(name, '/') ?: name, ':'));
    g_autofree char *first = g_strndup(name, strcspn(name, "/"));
    bool qualified = name[strlen(first)] && is_registry(first);
    const char *path = qualified ? name + strlen(first) + 1 : name;
    if (strlen(text) > MAX_BYTES || !is_sound(qualified ? first : "docker.io", path, tag, digest))
        return vr_fail(error, VR_ERROR_INVALID,
                       "must be an image's name in lower case, as [REGISTRY/]NAME[:TAG][@sha256:DIGEST]");
    if (strlen(name) > MAX_NAME_BYTES)
        return vr_fail(error, VR_ERROR_INVALID, "must have at most %d characters before its tag",
                       MAX_NAME_BYTES);
    if (vr_str_equal(name, "sha256") || g_regex_match_simple("^[0-9a-f]{64}\\z", name, 0, 0))
        return vr_fail(error, VR_ERROR_INVALID, "must be an image's name, not its id; give the image a tag");

    bool on_hub = !qualified || g_ascii_strcasecmp(first, "docker.io") == 0 ||
                  g_ascii_strcasecmp(first, "index.docker.io") == 0;
    image->registry = g_ascii_strdown(on_hub ? "docker.io" : first, -1);
    image->repository =
        g_strconcat(image->registry, on_hub && !strchr(path, '/') ? "/library/" : "/", path, NULL);
    image->version = g_strdup(digest ?: tag ?: "latest");
    image->reference = g_strconcat(name, digest ? "@" : ":", image->version, NULL);
    image->name = g_steal_pointer(&name);
    return true;
}

void vr_image_clear(VrImage *image)
{
    g_free(image->name);
    g_free(image->registry);
    g_free(image->repository);
    g_free(image->version);
    g_free(image->reference);
    *image = (VrImage){0};
}

bool vr_check_image(const char *text, GError **error)
{
    g_auto(VrImage) image = {0};
    return vr_image_parse(text, &image, error);
}

bool vr_check_pull_policy(const char *text, GError **error)
{
    return g_strv_contains((const char *[]){"IfNotPresent", "Always", "Never", NULL}, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be IfNotPresent, Always or Never");
}
