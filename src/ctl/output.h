/* output.h: tables, and the -o formats. What a server or a tenant wrote is made safe for a terminal. */
#pragma once

#include "varroa/base/args.h"
#include "varroa/model/kind.h"

typedef enum {
    VR_FORMAT_TABLE,
    VR_FORMAT_WIDE,
    VR_FORMAT_YAML,
    VR_FORMAT_JSON,
    VR_FORMAT_NAME
} VrFormat;

bool vr_format_read(const VrArgs *args, VrFormat *format, GError **error);
/* Prints @value and returns true, if @format is YAML or JSON. */
bool vr_print_as_data(VrFormat format, const json_t *value);

typedef struct VrTable VrTable;

VrTable *vr_table_new(void);
void vr_table_free(VrTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrTable, vr_table_free)
/* Adds a cell to the current row. NULL and "" show as "-". */
void vr_table_add(VrTable *table, const char *text);
/* The same, taking @text. */
void vr_table_take(VrTable *table, char *text);
void vr_table_end_row(VrTable *table);
/* A whole row, from NULL-terminated @cells. */
void vr_table_row(VrTable *table, const char *const *cells);
/* Prints the rows added since the last call. Columns never get narrower. */
void vr_table_print(VrTable *table);

/* Both belong to the caller. A list is joined with commas, and a map gives its keys. */
char *vr_ctl_text_of(const json_t *value);
char *vr_age_of(const char *time);

/* "runner/lin-1 created". */
void vr_print_outcome(const char *kind, const char *name, const char *outcome);
/* One line of a server's text on standard error. */
void vr_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
