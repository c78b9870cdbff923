/* program.h: for steps that run a program on the node, in the step's context. */
#pragma once

#include "jenkinsfile/flow.h"

/* Both quote. The second adds nothing for a NULL or empty @value. */
void vr_command_add(VrFlow *flow, GString *command, const char *word);
void vr_command_option(VrFlow *flow, GString *command, const char *flag, const char *value);

/* Logs the program's output, and throws unless it succeeds. With @captures, it gives its standard output. */
VrValue vr_program_run(VrStepCall *step, const char *name, const char *command, bool captures);
VrValue vr_program_need_sh(VrStepCall *step); /* throws on Windows */

/* Writes a file that only the build can read, and that goes when the step ends. Sets @path. */
VrValue vr_step_private_file(VrStepCall *step, const char *text, const char **path);
VrValue vr_step_private_base64(VrStepCall *step, const char *encoded, const char **path);
/* So that the step's ssh gets @secret when it asks for a password or a passphrase. */
VrValue vr_step_answer_ssh(VrStepCall *step, const char *secret);

void vr_flow_mask(VrFlow *flow, const char *secret); /* accepts NULL */
/* An argument with its variables expanded. NULL if it is absent or empty. */
const char *vr_argument_expanded(VrStepCall *step, const json_t *arguments, const char *name);
