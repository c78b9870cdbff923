/* xml.h: streams an XML report through the reader that its root element calls for. */
#pragma once

#include "sink.h"

#define VR_XML_MAX_DEPTH 128

typedef struct {
    const char *name; /* without its namespace prefix */
    int depth;        /* 0 for the root */
    const char **attributes;
} VrXmlElement;

typedef enum {
    VR_XML_SKIP,  /* nothing more is heard of the element */
    VR_XML_ENTER, /* its children are opened, and then it is closed */
    VR_XML_TEXT,  /* it is closed with all the text inside it */
} VrXmlStep;

/* The state starts as zeroes. `clear`, if there is one, is called even if the file breaks off. */
typedef struct {
    const char *name;
    const char *roots[12];
    size_t state_size;
    VrXmlStep (*open)(void *state, VrSink *sink, const VrXmlElement *element);
    void (*close)(void *state, VrSink *sink, const char *name, const char *text);
    void (*clear)(void *state);
    /* May be NULL. After a well-formed file: false if it is no report after all, or with @error a broken one.
     */
    bool (*finish)(void *state, GError **error);
} VrXmlFormat;

extern const VrXmlFormat vr_junit_format, vr_checkstyle_format, vr_pmd_format, vr_cpd_format,
    vr_spotbugs_format, vr_other_tests_format, vr_foreign_format;
/* These are read only for a step that asks for one. Each list ends with a format that has no name. */
extern const VrXmlFormat vr_xunit_formats[], vr_analyser_formats[], vr_coverage_formats[];

/* PMD and CPD both say in this way that they could not analyse a file. Other elements are passed over. */
void vr_pmd_read_error(VrSink *sink, const char *tool, const VrXmlElement *element);

/* Returns the format's name, and spoils @text. A file that is @expected to be a report is broken if it is
 * malformed; any other is, only if it starts as a report. With no report, NULL leaves @error unset.
 * The @wanted format may be NULL. It comes first, and if it is JUnit it also reads any root that no other
 * has. */
const char *vr_xml_read(VrSink *sink, char *text, bool expected, const VrXmlFormat *wanted, GError **error);

/* In place: a reference to a character beyond ASCII becomes that character, and a forbidden one goes. */
void vr_xml_resolve_references(char *text);

const char *vr_xml_attribute(const VrXmlElement *element, const char *name); /* NULL if absent or blank */
int vr_xml_position(const VrXmlElement *element, const char *name);          /* 0 unless it is positive */
