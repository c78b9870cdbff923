/* schema.h: a declaration of fields, and the checking of JSON against it. */
#pragma once

#include "varroa/base/json.h"

typedef enum {
    VR_FIELD_STRING,
    VR_FIELD_INTEGER,
    VR_FIELD_BOOLEAN,
    VR_FIELD_OBJECT,    /* with the given fields */
    VR_FIELD_LIST,      /* of strings, unless "of" says otherwise */
    VR_FIELD_MAP,       /* likewise */
    VR_FIELD_REFERENCE, /* a name; {"name": ...} is read as that name */
    VR_FIELD_IGNORED,   /* accepted and dropped */
    VR_FIELD_QUANTITY,  /* text; a number is read as text */
    VR_FIELD_RECORDS,   /* a list of objects with the given fields */
    VR_FIELD_OPAQUE,    /* an object that another system defines, kept as it is */
} VrFieldType;

typedef bool (*VrTextCheck)(const char *text, GError **error);

typedef struct VrField {
    const char *name;
    VrFieldType type;
    const char *description;
    bool required;
    bool immutable;
    bool sticky;                      /* a command sets it, so applying a manifest that omits it keeps it */
    int64_t least, most;              /* an integer's range; a collection's greatest count */
    size_t max_bytes;                 /* of each string; 0 means VR_FIELD_DEFAULT_MAX_BYTES */
    const char *fallback;             /* the default, as JSON */
    VrTextCheck check;                /* of each string */
    VrTextCheck check_key;            /* of each key of a map */
    const struct VrField *fields;     /* ends with a row that has no name */
    VrFieldType of;                   /* the type of a list's or a map's items */
    bool secret;                      /* see vr_schema_hide() */
    const struct VrPairing *pairings; /* among those fields; ends with an empty row */
} VrField;

#define VR_FIELD_DEFAULT_MAX_BYTES 1024
#define VR_IMMUTABLE_MESSAGE "is immutable; to change it, delete the object and create it again"

/* Returns a copy of @input with defaults filled in, nulls dropped and fields in declared order.
 * Errors come from vr_fail_field(), and never quote a value themselves. */
json_t *vr_schema_check(const VrField *fields, const json_t *input, GError **error);
bool vr_schema_check_immutable(const VrField *fields, const json_t *before, const json_t *after,
                               GError **error);
/* Copies into @input the sticky fields of @before that it omits. */
void vr_schema_keep_sticky(const VrField *fields, const json_t *before, json_t *input);

/* A copy of @object in which the text of each secret field is replaced. */
json_t *vr_schema_hide(const VrField *fields, const json_t *object);
const VrField *vr_field_find(const VrField *fields, const char *name); /* NULL if none has that name */
/* For a schema's reader: a new string, or NULL. */
json_t *vr_field_describe(const VrField *field);
/* What declares each item of a list or a map. */
VrField vr_field_item(const VrField *collection);

/* A VR_ERROR_INVALID whose message is "@field: ...". Returns false. */
bool vr_fail_field(GError **error, const char *field, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The field of such an error, or NULL. Caller frees. */
char *vr_error_field(const GError *error);
