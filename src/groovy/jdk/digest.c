/* MessageDigest and Mac. GLib's digests need no files, as OpenSSL's do. */
#include "groovy/methods/tables.h"

typedef struct {
    const Class *class;
    GChecksumType type;
    Buffer input;
    Text key;
} Digest;

static VrValue get_instance(VrGroovy *groovy, const Call *call)
{
    static const char *const names[] = {
        [G_CHECKSUM_MD5] = "MD5",
        [G_CHECKSUM_SHA1] = "SHA SHA1 SHA-1",
        [G_CHECKSUM_SHA256] = "SHA256 SHA-256",
        [G_CHECKSUM_SHA384] = "SHA384 SHA-384",
        [G_CHECKSUM_SHA512] = "SHA512 SHA-512",
    };
    g_autofree char *name = g_ascii_strup(vr_value_text(groovy, call->at[0]), -1);
    const char *prefix = vr_str_equal(vr_class_called(call), "Mac") ? "HMAC" : "";
    for (size_t i = 0; i < G_N_ELEMENTS(names) && g_str_has_prefix(name, prefix); i++)
        if (vr_word_in(name + strlen(prefix), names[i]))
            return vr_native_new(groovy, vr_class_called(call), (Digest){NULL, i, {groovy}});
    return vr_unsupported(groovy, "the algorithm %s", name);
}

static VrValue new_key(VrGroovy *groovy, const Call *call)
{
    Digest key = {0};
    if (is_missing(vr_bytes_of(groovy, call->at[0], &key.key)))
        return VR_MISSING;
    return key.key.length ? vr_native_new(groovy, "SecretKeySpec", key)
                          : vr_throw(groovy, "IllegalArgumentException", "Empty key");
}

static VrValue reset(VrGroovy *groovy, const Call *call)
{
    Digest *self = call->self.pointer;
    if (call->count && !vr_is_a(call->at[0], "SecretKeySpec"))
        return VR_MISSING;
    if (call->count)
        self->key = ((const Digest *)call->at[0].pointer)->key;
    self->input = (Buffer){groovy};
    return VR_NULL;
}

static VrValue update(VrGroovy *groovy, const Call *call)
{
    Text bytes;
    if (is_missing(vr_bytes_of(groovy, call->at[0], &bytes)))
        return VR_MISSING;
    int64_t from = (int32_t)call->at[1].integer,
            count = call->count > 2 ? (int32_t)call->at[2].integer : (int64_t)bytes.length;
    if (from < 0 || count < 0 || from + count > (int64_t)bytes.length)
        return vr_throw(groovy, "IllegalArgumentException", "Input buffer too short");
    vr_buffer_add(&((Digest *)call->self.pointer)->input, bytes.bytes + from, count);
    return VR_NULL;
}

static VrValue finish(VrGroovy *groovy, const Call *call)
{
    Digest *self = call->self.pointer;
    if (call->count && is_missing(update(groovy, call)))
        return VR_MISSING;
    if (vr_is_a(call->self, "Mac") && !self->key.length)
        return vr_throw(groovy, "IllegalStateException", "MAC not initialized");
    const guchar *input = (const guchar *)(self->input.bytes ?: "");
    g_autofree char *hex = self->key.length
                               ? g_compute_hmac_for_data(self->type, (const guchar *)self->key.bytes,
                                                         self->key.length, input, self->input.length)
                               : g_compute_checksum_for_data(self->type, input, self->input.length);
    self->input = (Buffer){groovy};
    return vr_invoke_named(groovy, vr_value_string(groovy, hex), "decodeHex", NULL, 0);
}

const Method vr_digest_methods[] = {
    {"update", "a", update},
    {"update", "aii", update},
    {"digest", "|a", finish},
    {"doFinal", "|a", finish},
    {"reset", "", reset},
    {"init", "o", reset},
    {NULL},
};

static const Method statics[] = {{"getInstance", "s", get_instance}, {NULL}};
static const Method key_statics[] = {{"new", "as", new_key}, {NULL}};

const Class vr_digest_classes[] = {
    {"MessageDigest", "java.security", NATIVE = &vr_plain_native, .statics = statics},
    {"Mac", "javax.crypto", NATIVE = &vr_plain_native, .statics = statics},
    {"SecretKeySpec", "javax.crypto.spec", NATIVE = &vr_plain_native, .statics = key_statics},
    {NULL},
};
