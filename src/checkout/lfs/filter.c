#include "checkout/lfs.h"
#include "checkout/lfs/filter_script.h"

const char *vr_lfs_filter_script(void)
{
    return VR_LFS_FILTER_SCRIPT;
}
