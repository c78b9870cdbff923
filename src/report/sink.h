/* sink.h: where a format's reader puts what it finds in one file.
 *
 * A reader that splits a text, or uses it for many items, passes it through vr_sink_text() first: half a
 * secret is no longer recognised, and a huge text must not be scrubbed once for each item. */
#pragma once

#include "listing.h"
#include "varroa/report/report.h"

#define VR_MAX_LABEL_BYTES 256
#define VR_MAX_NAME_BYTES 1024
#define VR_MAX_MESSAGE_BYTES 2048
#define VR_MAX_DETAILS_BYTES 20000
#define VR_MAX_DIRECTORY_BYTES 4096

typedef struct {
    VrListing *listing;
    const char *workspace; /* canonical, or NULL */
    const char *report;
    VrScrub scrub;
    void *data;
} VrSink;

/* In both of these, any text may be NULL. */
typedef struct {
    VrRank rank;
    const char *name, *message, *details;
    int64_t duration_ms; /* negative if unknown */
} VrTestResult;

typedef struct {
    int start_line, end_line, start_column, end_column; /* unknown unless positive */
} VrRegion;

typedef struct {
    const char *tool, *file, *rule, *category, *priority, *message;
    VrRegion region;
} VrFinding;

/* Valid UTF-8 without control codes: scrubbed, trimmed, and then cut to @limit bytes. NULL gives "". */
char *vr_sink_text(const VrSink *sink, const char *text, size_t limit);
/* The same for a file name, which is made relative if it is inside the workspace. */
char *vr_sink_path(const VrSink *sink, const char *path);

/* These list an item for which vr_listing_count() has said that there is room. */
void vr_sink_test(VrSink *sink, const VrTestResult *test);
void vr_sink_finding(VrSink *sink, const VrFinding *finding);
