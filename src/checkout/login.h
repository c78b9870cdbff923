/* login.h: the run's login, for a connection that git does not make. */
#pragma once

#include "checkout_private.h"

/* Whether the job has a basic_login, and @url may be sent it. */
bool vr_login_password_goes_to(const VrCheckoutJob *job, const VrRepositoryUrl *url);
/* The file of the certificates to trust, or NULL for the system's. Caller frees. */
char *vr_login_authorities(const VrCheckoutJob *job);
void vr_login_mask(const VrCheckoutJob *job, GString *text);
