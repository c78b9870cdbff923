/* json.h: conveniences over jansson. A path is keys joined by dots, as "spec.pipelines.cell".
 * Readers accept NULL and absent paths, and their results are borrowed from the document. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "varroa/base/error.h"

json_t *vr_json_at(const json_t *doc, const char *path);
const char *vr_json_str(const json_t *doc, const char *path);  /* NULL if absent */
const char *vr_json_text(const json_t *doc, const char *path); /* "" if absent */
int64_t vr_json_int(const json_t *doc, const char *path);      /* 0 if absent */
bool vr_json_bool(const json_t *doc, const char *path);
bool vr_json_contains(const json_t *array, const char *text);
/* json_equal(), except that two NULLs are equal. */
bool vr_json_same(const json_t *a, const json_t *b);

/* Steals @value and makes missing parents. NULL removes the key. */
void vr_json_put(json_t *doc, const char *path, json_t *value);
/* Replaces the reference in @slot with a new one to @value, which may be NULL. */
void vr_json_replace(json_t **slot, json_t *value);
/* Invalid UTF-8 is replaced. NULL removes the key. */
void vr_json_put_str(json_t *doc, const char *path, const char *text);

/* The caller owns these results. */
json_t *vr_json_from_strv(const char *const *strings);
GStrv vr_json_to_strv(const json_t *array);
char *vr_json_join(const json_t *array, const char *separator);
char *vr_json_dump(const json_t *doc, size_t jansson_flags);
GBytes *vr_json_line(const json_t *doc); /* compact, with a newline */
/* Refuses repeated keys and nesting past VR_DOCUMENT_MAX_DEPTH. Errors never quote the input. */
json_t *vr_json_parse(const void *bytes, size_t length, GError **error);

#define VR_DOCUMENT_MAX_DEPTH 32

/* Extends a field path for messages: "spec" and "host" give "spec.host", and a key that is not a
 * plain word goes in brackets. */
char *vr_field_path(const char *parent, const char *key);
