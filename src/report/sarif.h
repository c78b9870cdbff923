/* sarif.h: findings from SARIF 2.1.0. */
#pragma once

#include "sink.h"

/* As vr_xml_read(). */
const char *vr_sarif_read(VrSink *sink, char *text, bool expected, GError **error);
