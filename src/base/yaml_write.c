#include <string.h>
#include <yaml.h>

#include "varroa/base/yaml.h"

static int append_output(void *out, unsigned char *bytes, size_t length)
{
    g_string_append_len(out, (const char *)bytes, (gssize)length);
    return 1;
}

/* True if some YAML reader would take the unquoted @text for a number, date, boolean or null. */
static bool needs_quotes(const char *text)
{
    static const char *const words[] = {"",   "~",   "null", "true", "false", "yes",   "no",    "y",   "n",
                                        "on", "off", "<<",   "=",    ".inf",  "-.inf", "+.inf", ".nan"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return true;
    }
    return strchr(G_CSET_DIGITS "+-.", text[0]) &&
           !text[strspn(text, G_CSET_DIGITS "+-._: abcdefABCDEFoxtTZ")];
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, (int)strlen(text), 1, 1, style);
    yaml_emitter_emit(emitter, &event);
}

static void emit_text(yaml_emitter_t *emitter, const char *text)
{
    emit_scalar(emitter, text,
                strchr(text, '\n')   ? YAML_LITERAL_SCALAR_STYLE
                : needs_quotes(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                     : YAML_ANY_SCALAR_STYLE);
}

static void emit_value(yaml_emitter_t *emitter, json_t *value)
{
    yaml_event_t event;
    const char *key;
    size_t index;
    json_t *child;

    if (json_is_object(value)) {
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
        yaml_emitter_emit(emitter, &event);
        json_object_foreach (value, key, child) {
            if (*key == VR_YAML_TYPED_KEY)
                emit_scalar(emitter, key + 1, YAML_PLAIN_SCALAR_STYLE);
            else
                emit_text(emitter, key);
            emit_value(emitter, child);
        }
        yaml_mapping_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_is_array(value)) {
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
        yaml_emitter_emit(emitter, &event);
        json_array_foreach (value, index, child)
            emit_value(emitter, child);
        yaml_sequence_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_is_string(value)) {
        emit_text(emitter, json_string_value(value));
    } else {
        g_autofree char *text = vr_json_dump(value, 0);
        emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
    }
}

char *vr_yaml_dump(const json_t *value)
{
    GString *out = g_string_new(NULL);
    yaml_emitter_t emitter;
    yaml_event_t event;

    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(&emitter, &event);
    emit_value(&emitter, (json_t *)value);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return g_string_free(out, FALSE);
}
