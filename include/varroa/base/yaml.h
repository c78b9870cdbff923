/* yaml.h: YAML and JSON files as people save them, read into jansson values, and YAML output.
 *
 * Scalars follow YAML 1.2's core schema. Anchors and merge keys are expanded, within the limits
 * below and VR_DOCUMENT_MAX_DEPTH. */
#pragma once

#include "varroa/base/json.h"

#define VR_YAML_MAX_BYTES ((size_t)4 << 20) /* of the file, and of its text once aliases expand */
#define VR_YAML_MAX_VALUES 200000
#define VR_YAML_TYPED_KEY '\xff' /* which begins no UTF-8 text */

typedef struct {
    json_t *root;
    GHashTable *lines;            /* field path to line number */
    unsigned aliased_collections; /* how many aliases stand for a list or a mapping */
} VrDocument;

/* The non-empty documents of a file, as an array that owns its VrDocuments. Errors begin
 * "@name:LINE:" and never quote a value. */
GPtrArray *vr_yaml_parse(const char *name, GBytes *text, GError **error);
/* The same with the scalars of YAML 1.1, as Jenkins reads them: "no" and "off" are false, and 010 is 8.
 * So are keys: one that is not text is VR_YAML_TYPED_KEY and then its JSON. vr_yaml_dump() takes those too.
 */
GPtrArray *vr_yaml_parse_1_1(const char *name, GBytes *text, GError **error);

/* The key that stands for @scalar in such a document. Caller frees. */
char *vr_yaml_key(const json_t *scalar);

/* The line of @field (a vr_field_path()), or of its nearest parent that was written down. */
unsigned vr_document_line(const VrDocument *document, const char *field);

/* Text that YAML 1.1 and 1.2 readers both read back as @value. Caller frees. */
char *vr_yaml_dump(const json_t *value);
