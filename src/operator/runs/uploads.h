/* uploads.h: working trees that users send for their runs. Each belongs to one team, and is kept for a day
 * after its last use, or for as long as an unfinished run needs it. */
#pragma once

#include "operator/core/core.h"
#include "storage.h"

bool vr_uploads_load(VrOperator *op, GError **error);
void vr_uploads_expire(VrOperator *op);
/* Discards up to @bytes of the team's that are kept only for a retry, the least recently used first. */
void vr_uploads_shed(VrAccount *account, int64_t bytes);

/* Checks that the upload @id, unless that is NULL, is @team's and is whole, and keeps it for another day. */
bool vr_upload_use(VrOperator *op, const json_t *team, const char *id, GError **error);
/* Answers @call with its bytes, from @offset on. */
bool vr_upload_send(VrCall *call, const char *id, int64_t offset, GError **error);

bool vr_handle_upload_create(VrCall *call, GError **error);
bool vr_handle_upload_append(VrCall *call, GError **error);
