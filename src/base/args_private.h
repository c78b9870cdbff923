/* args_private.h: what args.c (flags) offers program.c (commands and help). */
#pragma once

#include "varroa/base/args.h"

/* Parses the NULL-terminated @words that follow the command's name. @argv is the process's own. */
VrArgs *vr_args_parse(const VrCommand *command, const VrFlag *shared_flags, char **words, char **argv,
                      GError **error);
void vr_args_free(VrArgs *args);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrArgs, vr_args_free)
