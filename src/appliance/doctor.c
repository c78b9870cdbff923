#include "doctor.h"

#include <stdio.h>

#include "varroa/appliance.h"
#include "varroa/base/text.h"

#define MAX_FINDING_BYTES 2000

void vr_doctor_say(VrDoctor *doctor, VrFinding finding, const char *format, ...)
{
    static const char *const labels[] = {"ok", "warning", "PROBLEM"};
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *shown = vr_text_printable(text, -1, MAX_FINDING_BYTES);
    printf("%-8s %-13s %s\n", labels[finding], doctor->subject, shown);
    fflush(stdout);
    doctor->problems += finding == VR_FINDING_PROBLEM;
}

static bool examine(VrArgs *args, GError **error)
{
    static const struct {
        const char *subject;
        void (*check)(VrDoctor *doctor);
    } checks[] = {{"directory", vr_doctor_check_directory},
                  {"database", vr_doctor_check_database},
                  {"certificates", vr_doctor_check_certificates},
                  {"addresses", vr_doctor_check_addresses},
                  {"fleet", vr_doctor_check_fleet}};
    g_autoptr(VrSettings) settings = vr_settings_read(args, error);
    if (!settings)
        return false;
    VrDoctor doctor = {settings};
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        doctor.subject = checks[i].subject;
        checks[i].check(&doctor);
    }
    return doctor.problems == 0 || vr_fail(error, VR_ERROR_FAILED, "found %u problem%s", doctor.problems,
                                           doctor.problems == 1 ? "" : "s");
}

const VrCommand vr_command_doctor = {
    .name = "doctor",
    .usage = "[FLAGS]",
    .summary = "Check the data directory, database, certificates and addresses, and say what to fix",
    .details =
        "Give it the flags that \"varroa serve\" is given, and run it as that user or as root. The server\n"
        "may be running. It exits with 1 if it finds a problem, and with 0 if only warnings.",
    .flags = vr_serve_flags,
    .run = examine,
};
