/* args_private.h: what args.c (flags), program.c (commands and help), completion.c and manual.c share. */
#pragma once

#include "varroa/base/args.h"

/* Parses the NULL-terminated @words that follow the command's name. @argv is the process's own. */
VrArgs *vr_args_parse(const VrProgram *program, const VrCommand *command, char **words, char **argv,
                      GError **error);
void vr_args_free(VrArgs *args);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrArgs, vr_args_free)
const VrProgram *vr_args_program(const VrArgs *args);

/* Removes the one or two @words that name a command, and returns it. @name gets them, or "" if there are
 * none, and the caller frees it. Without a command, @is_group says whether they name a group of commands. */
const VrCommand *vr_program_take_command(const VrProgram *program, GPtrArray *words, char **name,
                                         bool *is_group);

/* The completion scripts run the program with this word, and then those typed so far. */
#define VR_COMPLETE_WORD "__complete"
/* Prints what the last of the NULL-terminated @typed may become. */
void vr_program_complete(const VrProgram *program, char **typed);
