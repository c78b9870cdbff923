/* doctor.h: what the parts of "varroa doctor" share. They print as they go, and change nothing. */
#pragma once

#include "settings.h"

typedef enum {
    VR_FINDING_OK,
    VR_FINDING_WARNING,
    VR_FINDING_PROBLEM
} VrFinding;

typedef struct {
    const VrSettings *settings;
    const char *subject; /* of the findings to come */
    unsigned problems;
} VrDoctor;

void vr_doctor_say(VrDoctor *doctor, VrFinding finding, const char *format, ...) G_GNUC_PRINTF(3, 4);

void vr_doctor_check_directory(VrDoctor *doctor);
void vr_doctor_check_database(VrDoctor *doctor);
void vr_doctor_check_certificates(VrDoctor *doctor);
void vr_doctor_check_addresses(VrDoctor *doctor);
/* Asks the running server about its cells, runners and clouds. */
void vr_doctor_check_fleet(VrDoctor *doctor);
