/* run_list.h: a page of runs, by the filters in a query. */
#pragma once

#include "operator/core/core.h"

bool vr_handle_run_list(VrCall *call, GError **error);
