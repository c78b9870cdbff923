/* Changing bytes mostly breaks a document's syntax, and seldom gives a field a value of another type. */
#include "fuzz.h"

#define MAX_TEXT_BYTES 300

typedef struct {
    json_t *parent; /* NULL for the root */
    const char *key;
    size_t index;
    json_t *value;
} Place;

static void list_places(GArray *places, Place place)
{
    g_array_append_val(places, place);
    const char *key;
    size_t index;
    json_t *child;
    json_object_foreach (place.value, key, child)
        list_places(places, (Place){place.value, key, 0, child});
    json_array_foreach (place.value, index, child)
        list_places(places, (Place){place.value, NULL, index, child});
}

static Place pick(const GArray *places, GRand *random)
{
    return g_array_index(places, Place, g_rand_int_range(random, 0, (int)places->len));
}

static char *mutate_text(const char *text)
{
    char bytes[MAX_TEXT_BYTES + 1];
    g_strlcpy(bytes, text, sizeof bytes);
    size_t length = LLVMFuzzerMutate((uint8_t *)bytes, strlen(bytes), MAX_TEXT_BYTES);
    return g_utf8_make_valid(bytes, (gssize)length);
}

static json_t *odd_value(GRand *random)
{
    static const char *const values[] = {
        "null",
        "true",
        "false",
        "0",
        "1",
        "-1",
        "2147483648",
        "9223372036854775807",
        "1e300",
        "0.5",
        "\"\"",
        "\"0\"",
        "\"é\\n\"",
        "[]",
        "{}",
        "[null]",
        "[{}]",
        "[\"\"]",
        "-9223372036854775808",
    };
    return json_loads(values[g_rand_int_range(random, 0, G_N_ELEMENTS(values))], JSON_DECODE_ANY, NULL);
}

/* NULL removes the value. */
static json_t *replacement_for(Place place, const GArray *places, GRand *random)
{
    int choice = g_rand_int_range(random, 0, 8);
    if (choice < 3 && json_is_string(place.value)) {
        g_autofree char *text = mutate_text(json_string_value(place.value));
        return json_string(text);
    }
    if (choice == 3 && place.parent)
        return NULL;
    if (choice > 5)
        return odd_value(random);
    json_t *other = json_deep_copy(pick(places, random).value);
    if (choice == 4 || !(json_is_object(place.value) || json_is_array(place.value)))
        return other;

    json_t *grown = json_deep_copy(place.value);
    g_autofree char *key =
        g_rand_boolean(random) ? mutate_text("key") : g_strdup(pick(places, random).key ?: "");
    if (json_is_object(grown))
        json_object_set_new(grown, key, other);
    else
        json_array_append_new(grown, other);
    return grown;
}

json_t *mutate_json(json_t *value, GRand *random)
{
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Place));
    list_places(places, (Place){.value = value});
    Place place = pick(places, random);
    json_t *replacement = replacement_for(place, places, random);
    if (!place.parent) {
        json_decref(value);
        return replacement;
    }
    if (place.key && replacement)
        json_object_set_new(place.parent, place.key, replacement);
    else if (place.key)
        json_object_del(place.parent, place.key);
    else if (replacement)
        json_array_set_new(place.parent, place.index, replacement);
    else
        json_array_remove(place.parent, place.index);
    return value;
}
