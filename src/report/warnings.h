/* warnings.h: findings in the text that a tool prints. */
#pragma once

#include "sink.h"

void vr_warnings_read(VrSink *sink, const char *tool, const char *text);
