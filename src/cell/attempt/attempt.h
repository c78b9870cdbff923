/* attempt.h: what commands and pipelines share: the machine that an attempt holds, and the files that it leaves. */
#pragma once

#include "artifact_names.h"
#include "artifact_pack.h"
#include "collection.h"
#include "node_handle.h"
#include "cell/core/core.h"

extern const VrCellModule vr_cell_attempts_module;
