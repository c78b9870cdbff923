/* json_lib.h: JSON as the objects of json-lib, the library that Jenkins' readJSON uses. */
#pragma once

#include "varroa/groovy/value.h"

/* As vr_value_from_json(), but toString() of a map or list is JSON, and a null is a JSONNull: an object that
 * is not == null. */
VrValue vr_value_from_json_lib(VrGroovy *groovy, const json_t *json);
