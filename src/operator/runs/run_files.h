/* run_files.h: a run's log and artifacts, as its cell sends them. Bytes are synced beside the store's
 * transactions, and only then recorded.
 *
 * While the disk has no room a cell gets 503, and sends the same again. That ends after two minutes, or when
 * the run is cancelled: then its log is cut, its artifacts are refused, or it is interrupted. */
#pragma once

#include "operator/core/core.h"
#include "run.h"

/* How much of its log is stored. It is less than has been received once that is cut. */
int64_t vr_run_log_length(const VrRun *run);

/* Queues the rest of a checkpoint, in the transaction that records its log. */
typedef void (*VrCheckpointRecorder)(VrRun *run, json_t *head);
/* Takes the piece of log that starts at @log_start of @checkpoint, and answers @call. */
bool vr_run_take_log(VrRun *run, VrCall *call, GBytes *checkpoint, size_t log_start, json_t *head,
                     VrCheckpointRecorder record, GError **error);

/* Counts a part of its report, which the caller then stores. If that has no room, the run may have ended. */
bool vr_run_admit_report(VrRun *run, int64_t bytes, GError **error);

/* VR_ERROR_FORBIDDEN is final: the run keeps no more artifacts, and cannot pass. */
bool vr_handle_cell_artifact_pack(VrCall *call, GError **error);

/* For every call that changes something, before its handler: keeps a large body off a disk that is short. */
bool vr_call_check_disk(VrCall *call, GError **error);
