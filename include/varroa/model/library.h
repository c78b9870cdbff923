/* library.h: a shared library's Groovy, as the interpreter and lint take it.
 *
 * Each of the folders "vars" and "src" is {PATH less ".groovy": text}, with null for a file that is not text.
 */
#pragma once

#include "varroa/base/json.h"

#define VR_LIBRARY_MAX_FOLDER ((size_t)4 << 20)

/* The Library that NAME or NAME@VERSION means: Jenkins allows names that an object cannot have. Caller frees.
 */
char *vr_library_object_name(const char *identifier);
bool vr_libraries_have(const json_t *libraries, const char *identifier); /* among its keys */

bool vr_library_is_source(const char *path);
/* Adds such a file, whose @path is below the @folder. */
void vr_library_add_source(json_t *folder, const char *path, GBytes *content);
/* From {PATH: base64, or null if it is past the limit}. The caller owns the result. */
json_t *vr_library_decode(const char *folder_name, json_t *files, GError **error);

/* A library's {FOLDER: {PATH: text or null}} as one compressed string. Every run's journal has it, and it
 * passes through three processes, where JSON of that size would take most of a short run's time. */
json_t *vr_library_pack(const json_t *library);
/* Adds those folders to @library. False if @packed is damaged. */
bool vr_library_unpack(const json_t *packed, json_t *library);
