/* serving_secret.h: the Secret with the certificate that answers admission reviews, and its authority. */
#pragma once

#include "varroa/base/authority.h"
#include "varroa/base/json.h"

/* Replaces in @secret whatever is missing, unsound or near its end, and a certificate that lacks one of the
 * NULL-terminated @hosts. Returns whether it changed anything. */
bool vr_serving_secret_renew(json_t *secret, const char *const *hosts);

/* These are for a Secret that needed no renewal. The caller clears the pair. */
VrKeyPair vr_serving_secret_pair(const json_t *secret);
const char *vr_serving_secret_bundle(const json_t *secret); /* in base64, as caBundle takes it */
