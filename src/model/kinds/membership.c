#include "varroa/model/membership.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/access.h"

#define MAX_USER_NAME_BYTES 100
#define MAX_GROUP_NAME_BYTES 256

char *vr_user_name_fold(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *plain = g_utf8_normalize(valid, -1, G_NORMALIZE_NFKC);
    g_autofree char *folded = g_utf8_casefold(plain, -1);
    return g_strstrip(g_utf8_normalize(folded, -1, G_NORMALIZE_NFKC));
}

bool vr_check_user_name(const char *text, GError **error)
{
    bool fits = g_utf8_validate(text, -1, NULL) && strlen(text) <= MAX_USER_NAME_BYTES &&
                g_unichar_isalnum(g_utf8_get_char(text));
    for (const char *at = text; fits && *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        fits = g_unichar_isalnum(letter) || g_unichar_ismark(letter) || strchr("._@+-", *at);
    }
    return fits ||
           vr_fail(error, VR_ERROR_INVALID,
                   "must be at most %d bytes of letters, digits and ._@+-, with a letter or digit first",
                   MAX_USER_NAME_BYTES);
}

bool vr_check_group_name(const char *text, GError **error)
{
    g_autofree char *printable = vr_text_printable(text, -1, MAX_GROUP_NAME_BYTES + 8);
    return (*text && strlen(text) <= MAX_GROUP_NAME_BYTES && vr_str_equal(g_strstrip(printable), text)) ||
           vr_fail(error, VR_ERROR_INVALID, "must be one line of at most %d bytes, with no space around it",
                   MAX_GROUP_NAME_BYTES);
}

static bool check_role(const char *text, GError **error)
{
    return vr_access_role_named(text) & VR_ROLE_PEOPLE & ~VR_ROLE_SERVER_ADMIN ||
           vr_fail(error, VR_ERROR_INVALID, "must be viewer, developer or admin");
}

const VrField vr_team_member_fields[] = {
    {"user", VR_FIELD_STRING, "A user's name. They need not have signed in yet.",
     .check = vr_check_user_name},
    {"group", VR_FIELD_STRING, "Or a group's name, exactly as its provider spells it.",
     .check = vr_check_group_name},
    {"role", VR_FIELD_STRING, "`viewer`, `developer` or `admin`.", .required = true, .check = check_role},
    {0},
};

bool vr_team_member_check(const json_t *member, const char *field, GError **error)
{
    return !vr_json_at(member, "user") != !vr_json_at(member, "group") ||
           vr_fail_field(error, field, "must name either a user or a group");
}

char *vr_team_member_key(const json_t *member)
{
    const char *user = vr_json_str(member, "user");
    g_autofree char *folded = user ? vr_user_name_fold(user) : NULL;
    return g_strconcat(user ? "user " : "group ", folded ?: vr_json_text(member, "group"), NULL);
}

int vr_team_members_find(const json_t *members, const json_t *member)
{
    g_autofree char *wanted = vr_team_member_key(member);
    for (size_t i = 0; i < json_array_size(members); i++) {
        g_autofree char *key = vr_team_member_key(json_array_get(members, i));
        if (vr_str_equal(key, wanted))
            return (int)i;
    }
    return -1;
}

bool vr_team_members_check(const json_t *members, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(members); i++) {
        g_autofree char *field = g_strdup_printf("spec.members[%zu]", i);
        if (!vr_team_member_check(json_array_get(members, i), field, error))
            return false;
        if (!g_hash_table_add(seen, vr_team_member_key(json_array_get(members, i))))
            return vr_fail_field(error, field, "repeats an earlier member; give each one role");
    }
    return true;
}
