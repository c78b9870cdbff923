#include "varroa/node/cloud.h"

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

/* Each is in the driver.c of its folder, and is used only through this table. */
extern const VrCloudDriver vr_docker_cloud_driver, vr_kubernetes_cloud_driver;
static const VrCloudDriver *const drivers[] = {&vr_docker_cloud_driver, &vr_kubernetes_cloud_driver};

const VrCloudDriver *vr_cloud_driver_for(const VrCloudType *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(drivers); i++) {
        if (vr_str_equal(drivers[i]->type, type->name))
            return drivers[i];
    }
    g_error("the type of cloud \"%s\" has no driver", type->name);
}

char *vr_cloud_driver_locate(const VrCloudConfig *config)
{
    g_autofree char *place = vr_cloud_driver_for(config->type)->locate(config);
    return vr_sha256_hex(place);
}
