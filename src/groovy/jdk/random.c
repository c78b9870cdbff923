/* Random and UUID. Random is Java's generator, so a seed gives the same numbers as it does there. */
#include "groovy/methods/tables.h"

#define MULTIPLIER 0x5deece66dULL
#define STATE_BITS 48

typedef struct {
    const Class *class;
    uint64_t state;
} Random;

static VrValue new_random(VrGroovy *groovy, const Call *call)
{
    uint64_t seed = call->count ? (uint64_t)call->at[0].integer : vr_groovy_random(groovy);
    return vr_native_new(groovy, "Random", (Random){NULL, seed ^ MULTIPLIER});
}

static int64_t draw(VrValue random, int bits)
{
    uint64_t *state = &((Random *)random.pointer)->state;
    *state = (*state * MULTIPLIER + 11) & ((1ULL << STATE_BITS) - 1);
    return (int32_t)(*state >> (STATE_BITS - bits));
}

static VrValue next_int(VrGroovy *groovy, const Call *call)
{
    int64_t bound = (int32_t)call->at[0].integer, bits;
    if (!call->count)
        return vr_value_integer(draw(call->self, 32));
    if (bound <= 0)
        return vr_throw(groovy, "IllegalArgumentException", "bound must be positive");
    if (!(bound & (bound - 1)))
        return vr_value_integer(bound * draw(call->self, 31) >> 31);
    do
        bits = draw(call->self, 31);
    while (bits - bits % bound + bound - 1 > INT32_MAX);
    return vr_value_integer(bits % bound);
}

static VrValue next_long(VrGroovy *groovy, const Call *call)
{
    uint64_t high = (uint64_t)draw(call->self, 32) << 32;
    return vr_whole_number(TYPE_LONG, (int64_t)(high + (uint64_t)draw(call->self, 32)));
}

static VrValue next_double(VrGroovy *groovy, const Call *call)
{
    int64_t high = draw(call->self, 26) << 27;
    return vr_value_double((double)(high + draw(call->self, 27)) * 0x1p-53);
}

static VrValue next_float(VrGroovy *groovy, const Call *call)
{
    return as_type(vr_value_double((double)draw(call->self, 24) * 0x1p-24), TYPE_FLOAT);
}

static VrValue next_boolean(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(draw(call->self, 1));
}

const Method vr_random_methods[] = {
    {"nextInt", "|i", next_int},   {"nextLong", "", next_long},       {"nextDouble", "", next_double},
    {"nextFloat", "", next_float}, {"nextBoolean", "", next_boolean}, {NULL},
};

static VrValue random_uuid(VrGroovy *groovy, const Call *call)
{
    uint64_t high = vr_groovy_random(groovy), low = vr_groovy_random(groovy);
    Buffer text = {groovy};
    vr_buffer_printf(&text, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
                     (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff),
                     (unsigned)(low >> 50 | 0x8000), low & 0xffffffffffff);
    return vr_native_new(groovy, "UUID", (Named){NULL, text.bytes});
}

static VrValue parse_uuid(VrGroovy *groovy, const Call *call)
{
    const char *text = vr_value_text(groovy, call->at[0]);
    if (!g_uuid_string_is_valid(text))
        return vr_throw(groovy, "IllegalArgumentException", "Invalid UUID string: %s", text);
    return vr_native_new(groovy, "UUID",
                         (Named){NULL, vr_value_text(groovy, TRY(vr_invoke_named(groovy, call->at[0],
                                                                                 "toLowerCase", NULL, 0)))});
}

static const Method random_statics[] = {{"new", "|i", new_random}, {NULL}};
static const Method uuid_statics[] = {
    {"randomUUID", "", random_uuid}, {"fromString", "s", parse_uuid}, {NULL}};

const Class vr_random_classes[] = {
    {"Random", "java.util", NATIVE = &vr_plain_native, .statics = random_statics},
    {"UUID", "java.util", NATIVE = &vr_named_native, .statics = uuid_statics},
    {NULL},
};
