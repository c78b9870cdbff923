#include <jansson.h>
#include <malloc.h>
#include <stdio.h>

#include "varroa/agent.h"
#include "varroa/appliance.h"
#include "varroa/ctl.h"
#include "varroa/jenkinsfile/interpreter.h"
#include "varroa/operator.h"

static bool print_version(VrArgs *args, GError **error)
{
    puts("varroa " VR_VERSION);
    return true;
}

static const VrCommand version = {.name = "version", .summary = "Print the version", .run = print_version};

static const VrProgram varroa = {
    .name = "varroa",
    .summary = "Varroa gives each team its own build machines.",
    .details = "Teams, runners and builds are managed with varroactl.",
    .commands = (const VrCommand *const[]){&vr_command_serve, &vr_command_demo, &vr_command_agent,
                                           &vr_command_health, &vr_command_doctor, &vr_command_admin_token,
                                           &vr_command_backup, &vr_command_restore, &vr_command_rotate_key,
                                           &vr_command_openapi, &vr_command_crds, &vr_command_completion,
                                           &vr_command_manual, &version, NULL},
};

/* Only a cell runs this, so help, the manual and completion leave it out. */
static const VrProgram interpreter = {
    .name = "varroa",
    .commands = (const VrCommand *const[]){&vr_command_interpret, NULL},
};

int main(int argc, char **argv)
{
    json_object_seed(0); /* before any thread exists */
    /* With an arena for each thread, what one role frees after a burst is of no use to the next. */
    mallopt(M_ARENA_MAX, 1);
    if (argc > 1 && g_str_equal(argv[1], vr_command_interpret.name))
        return vr_program_main(&interpreter, argc, argv);
    return vr_program_main(argc > 0 && g_str_has_suffix(argv[0], "varroactl") ? &vr_varroactl : &varroa, argc,
                           argv);
}
