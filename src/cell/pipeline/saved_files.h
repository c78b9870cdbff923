/* saved_files.h: a pipeline's source and stashes, kept for a later process on this machine. */
#pragma once

#include "pipeline_run.h"

/* A place for something of the source's, whose @name is a word. Caller frees. */
char *vr_cell_pipeline_saved_path(const VrPipeline *pipeline, const char *name);
/* Keeps the scratch @file of a stash. */
void vr_cell_pipeline_keep(const VrPipeline *pipeline, const char *name, int file);
/* Opens that again, or gives -1 unless it has the @size that it had. */
int vr_cell_pipeline_reopen(const VrPipeline *pipeline, const char *name, int64_t size);
/* Those of the pipelines that have gone. */
void vr_cell_pipelines_remove_saved_files(VrCell *cell);
