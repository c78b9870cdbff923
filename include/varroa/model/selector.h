/* selector.h: Kubernetes' label and field selectors for lists and watches. */
#pragma once

#include "varroa/base/json.h"

typedef struct VrSelector VrSelector;

/* Either may be NULL. Labels take k=v, k!=v, k, !k, "k in (a,b)" and "k notin (a,b)". Fields take
 * = and != on metadata.name, metadata.namespace, type and spec.team. */
VrSelector *vr_selector_parse(const char *labels, const char *fields, GError **error);
void vr_selector_free(VrSelector *selector); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrSelector, vr_selector_free)

bool vr_selector_matches(const VrSelector *selector, const json_t *object);
