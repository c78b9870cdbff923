/* run_private.h: the parts of one run on a cell, which execution.c puts in order. Callbacks fire from the
 * loop, never from inside a call below, and may free what called them.
 *
 *   source.c      the tree that it starts with: a checkout or an upload
 *   build_log.c   its log: masked, capped, and with Varroa's own notes
 *   collection.c  the files that it leaves: fetching what file_search.c has found
 *   bundle.c      making artifacts and a report of what was fetched
 *   uplink.c      all that it has to say, on its way to the operator */
#pragma once

#include <stdatomic.h>

#include "cell_private.h"
#include "varroa/model/mask.h"
#include "varroa/report/report.h"

/* uplink.c: the log goes in checkpoints, each of which is stored together with the state that goes with it.
 * Other messages keep their order, and go before any checkpoint that has not left yet; only "finish" waits
 * for it. */
typedef struct VrUplink VrUplink;
typedef struct {
    /* There may be room again, or more on disk. It must not free the uplink. */
    void (*stored)(void *data);
    /* A new document of what a later process would need, to go on from all that has been written. It is asked
     * for from the loop, so never between a write and the change of state that goes with it. */
    json_t *(*state)(void *data);
} VrUplinkHandlers;
/* @handlers is NULL for one that carries no log. */
VrUplink *vr_uplink_new(VrCell *cell, const char *run, const json_t *entry, const VrUplinkHandlers *handlers,
                        void *data);
void vr_uplink_free(VrUplink *uplink);
/* Drops what is unsent, and whatever it is given from now on. */
void vr_uplink_abandon(VrUplink *uplink);
void vr_uplink_write(VrUplink *uplink, const void *bytes, size_t length);
/* Asks for a checkpoint, whose number it returns. Steals @entry for the run's journal, unless that is NULL.
 */
int64_t vr_uplink_mark(VrUplink *uplink, json_t *entry);
bool vr_uplink_has_stored(const VrUplink *uplink, int64_t checkpoint);
/* Once a test has armed a pipeline's point, nothing more is sent or stored, as if the process had died. */
bool vr_uplink_fault_point(VrUplink *uplink, const char *place, int64_t position);
/* Steals @body. */
void vr_uplink_post(VrUplink *uplink, const char *action, json_t *body);
/* Steals @head, which has the run's counts so far and may name the "part". The operator stores the text of
 * @part without parsing it. */
void vr_uplink_post_report(VrUplink *uplink, json_t *head, GBytes *part);
/* With a @refusal the operator will never take them, as when the team's storage is full. */
typedef void (*VrArtifactPackCallback)(void *data, json_t *ticket, const char *refusal);
/* Takes @pack, and sends its first @length bytes, which follow the @base that the run has sent before.
 * Steals
 * @ticket for the @callback, which fires before "finish" is sent, or with no @length at once. */
void vr_uplink_send_pack(VrUplink *uplink, int pack, int64_t base, int64_t length, json_t *ticket,
                           VrArtifactPackCallback callback, void *data);
bool vr_uplink_is_full(const VrUplink *uplink);
/* The operator's path for @action on this run, with the query that proves who is asking. Caller frees. */
char *vr_uplink_path(const VrUplink *uplink, const char *action);

/* build_log.c */
typedef struct VrBuildLog VrBuildLog;
/* Borrows @uplink. Of more than @cap bytes of output, the head and the tail are kept. */
VrBuildLog *vr_build_log_new(VrUplink *uplink, const json_t *bindings, int64_t cap);
void vr_build_log_free(VrBuildLog *log);
void vr_build_log_output(VrBuildLog *log, const char *bytes, size_t length);
/* Unless the output is @whole, it may have been cut in the middle of a secret, so what could be one is
 * dropped. */
void vr_build_log_end_output(VrBuildLog *log, bool whole);
/* One line of Varroa's own, before the output or after its end. */
void vr_build_log_note(VrBuildLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The run's secrets, and more of them, with the limit of vr_masks_add(). */
VrMasks *vr_build_log_masks(const VrBuildLog *log);
bool vr_build_log_hide(VrBuildLog *log, const json_t *bindings, size_t most);
/* A copy of @text without them; and output that is masked already, as a pipeline's steps' is. */
char *vr_build_log_scrub(VrBuildLog *log, const char *text);
void vr_build_log_write(VrBuildLog *log, const GByteArray *masked);
/* For a checkpoint, and for a new log that goes on from one. Output is then wanted from where that had got
 * to. */
json_t *vr_build_log_state(const VrBuildLog *log);
void vr_build_log_resume(VrBuildLog *log, const json_t *state);
int64_t vr_build_log_received(const VrBuildLog *log); /* raw bytes of output */
int64_t vr_build_log_omitted(const VrBuildLog *log);

/* source.c */
typedef struct VrSource VrSource;
/* Takes the file @tree, and borrows @commits; or gets an @error, which is VR_ERROR_FAILED if the cell is at
 * fault. The VrSource is gone by then. */
typedef void (*VrSourceCallback)(void *data, int tree, json_t *commits, const GError *error);
VrSource *vr_source_fetch(VrCell *cell, const json_t *entry, const VrUplink *uplink, VrBuildLog *log,
                          VrSourceCallback callback, void *data);
void vr_source_cancel(VrSource *source); /* accepts NULL */
/* Keeps the lines that it logs as keys of the object @said, and leaves out those that are there. With that in
 * the run's checkpoints, a fetch that a later process does again repeats none. */
void vr_source_say_once(VrSource *source, json_t *said);
/* Removes the mirrors that have long been idle, now and then daily. */
void vr_sources_prune(void *cell); /* in mirror_sweep.c */

/* bundle.c: an artifact pack is the content of a run's artifacts, end to end. */
#define VR_PACK_MAX_BYTES (INT64_C(2) << 30)

typedef struct {
    /* What goes in. */
    int archive;    /* tars from the node, which are not trusted */
    json_t *wanted; /* by path, which need not be UTF-8: whether it is a report; null for a directory */
    VrMasker *masker;
    VrReportRoom *report_room; /* NULL for a command */
    json_t *request;           /* of a pipeline's step; NULL for a command */
    char *workspace;
    unsigned denied_modes; /* permission bits that say nothing on its node */
    atomic_bool cancelled;
    /* What comes out. */
    int file; /* -1 if it has nothing */
    int64_t length;
    json_t *index;       /* [{"path", "size", "offset", "mode"}] */
    GBytes *report_part; /* the text of vr_report_document(), or NULL if no file was a report */
    json_t *report;      /* the same without its tests and findings, and with the "room" that they took */
    unsigned reports_read;
    bool has_analysis; /* one of those is not a test report */
    GPtrArray *notes;
    char *shortfall; /* why something is missing, if it is */
    unsigned misses;
    GError *disk_fault; /* why the cell's own disk failed it, if it did */
} VrArtifactPack;

/* Blocks. */
void vr_pack_make(VrArtifactPack *pack);
/* Keeps the first @cause as its shortfall. Returns false. */
bool vr_pack_fall_short(VrArtifactPack *pack, const char *cause);
/* Appends to its file, or returns false and sets its disk_fault. It is then made again from the start. */
bool vr_pack_write(VrArtifactPack *pack, const void *bytes, size_t length);
/* Falls short, and notes that @path, which should count, @is_what. */
void vr_pack_miss(VrArtifactPack *pack, const char *path, const char *is_what);
/* bundle_reports.c: makes its report from the @content that its index describes. Blocks. */
void vr_pack_read_reports(VrArtifactPack *pack, const char *content);
/* Undoes that, for another attempt. */
void vr_pack_forget_report(VrArtifactPack *pack);
/* bundle_masking.c: rewrites the reports that hold a secret, and their entries in the index. The artifact pack may
 * grow. Blocks. */
void vr_pack_mask_reports(VrArtifactPack *pack, const char *content);
char *vr_pack_scrub(void *masker, const char *text); /* a VrScrub */

/* collection.c */
typedef struct VrCollection VrCollection;

typedef enum {
    VR_COLLECT_PACK,
    VR_COLLECT_NAMES,   /* stops once the artifact pack has what is "wanted" */
    VR_COLLECT_TREE,    /* makes the artifact pack's file a tree, with links too */
    VR_COLLECT_REMOVAL, /* as for names, but links are never followed, and "directories" may be asked for */
} VrCollectionGoal;

typedef struct {
    VrPlace place;
    VrCollectionGoal goal;
    json_t *reports, *others; /* lists of patterns, or NULL */
    VrMasks *masks;
    int64_t budget;            /* the team's whole storage budget, if the files are to be artifacts; else 0 */
    VrReportRoom *report_room; /* a pipeline's */
    /* For a pipeline's step, whose patterns are Ant's: its "excludes", "defaultExcludes", "caseSensitive" and
     * "followLinks". */
    const json_t *ant;
    const char *const *workspaces; /* NULL, or where links may lead besides the place */
} VrCollectionSpec;

/* With a @lost cause, the machine dropped out of sight, and collecting may begin again. Otherwise the
 * callback may take the file of @pack. */
typedef void (*VrCollectionCallback)(void *data, const char *lost, VrArtifactPack *pack);
VrCollection *vr_collection_start(VrCell *cell, VrMachine *machine, const VrCollectionSpec *spec,
                                  VrCollectionCallback callback, void *data);
/* Whether it would be lost with its machine, and so must be freed before that is. */
bool vr_collection_needs_machine(const VrCollection *collection);
void vr_collection_free(VrCollection *collection); /* accepts NULL */
