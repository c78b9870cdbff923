/* files.h: the node operations of machine.h that find and fetch a build's files. Their output is not to be
 * trusted. */
#pragma once

#include "varroa/node/machine.h"

/* A part of a place to search. */
typedef struct {
    char *from;  /* "." or "./PATH": a directory, which may be reached through links */
    char *below; /* "", or names that each end in "/". The search starts there, unless one is a link */
    int depth;   /* how many levels it goes down from its start; -1 for any number */
    char *name;  /* a pattern, with no wildcard but "*", for the names of regular files */
} VrSearchArea;

typedef enum {
    VR_FIND_WITHOUT_GIT = 1 << 0,
    VR_FIND_DIRECTORIES = 1 << 1,
} VrFindFlags;

/* Output is made of records. Each is one of these letters, a text and a NUL. */
typedef enum {
    VR_RECORD_FILE = '.', /* regular. With the letter, its text is "./PATH" */
    VR_RECORD_DIRECTORY = 'd',
    VR_RECORD_LINK = 'l',
    VR_RECORD_UNREADABLE = 'u',
    VR_RECORD_MISSING = 'm',
    VR_RECORD_SPECIAL = 's', /* a device, a pipe or a socket */
    VR_RECORD_ERROR = 'e',   /* its text says why a search is not whole */
} VrRecordKind;

/* Outputs the "./PATH", which may have more "/./" in it, of each regular file with a fitting name, each link
 * and each directory that cannot be read. It follows no link, and may repeat itself. */
VrNodeOperation *vr_machine_find(VrMachine *machine, const VrPlace *place, const VrSearchArea *areas,
                                 size_t count, VrFindFlags flags, VrNodeOperationSink sink,
                                 VrNodeOperationCallback callback, void *data);
/* Outputs one record for each of the NULL-terminated @paths, which are absolute or start with ".": what it
 * leads to. The text of a file or a directory is its absolute path, with no link and with "/" between names.
 */
VrNodeOperation *vr_machine_resolve(VrMachine *machine, const VrPlace *place, const char *const *paths,
                                    VrNodeOperationSink sink, VrNodeOperationCallback callback, void *data);
/* Outputs one or more tars, end to end, of the NULL-terminated @paths. They lack what could not be read.
 * Facts: the "workspace" that they are in, each "complaint" of a tar that failed, and "windows". */
VrNodeOperation *vr_machine_pack(VrMachine *machine, const VrPlace *place, const char *const *paths,
                                 bool follows_links, VrNodeOperationSink sink,
                                 VrNodeOperationCallback callback, void *data);

/* The workspaces that jobs keep on a runner: see varroa/model/workspace.h. */
typedef struct {
    const char *const *used; /* the names of those to mark as used now; ends with NULL */
    const char *stamp; /* NULL for no list. The node's directory gets it, unless it has one or it is "" */
    unsigned unused_days;
} VrWorkspaceQuery;

/* Outputs the list, if one is asked for. Facts: the disk's "size" and what is "free", in KiB. */
VrNodeOperation *vr_machine_list_workspaces(VrMachine *machine, const char *root,
                                            const VrWorkspaceQuery *query, VrNodeOperationSink sink,
                                            VrNodeOperationCallback callback, void *data);
/* Renames the NULL-terminated @paths, which are below ROOT/jobs, out of builds' way. Then it stamps the
 * node's directory as above. Facts: why each that is "stuck" could not be moved. */
VrNodeOperation *vr_machine_trash(VrMachine *machine, const char *root, const char *const *paths,
                                  const char *stamp, VrNodeOperationCallback callback, void *data);
VrNodeOperation *vr_machine_empty_trash(VrMachine *machine, const char *root,
                                        VrNodeOperationCallback callback, void *data);
