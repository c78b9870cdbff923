/* data.h: documents as the values that Jenkins' libraries make of them. */
#pragma once

#include "varroa/groovy/value.h"

/* As vr_value_from_json(), but with json-lib's objects: toString() of a map or list is JSON, and a null is a
 * JSONNull, which is not == null. */
VrValue vr_value_from_json_lib(VrGroovy *groovy, const json_t *json);
VrValue vr_value_from_yaml(VrGroovy *groovy, const json_t *root); /* of vr_yaml_parse_1_1() */
void vr_properties_parse(VrGroovy *groovy, const char *text, VrValue into);
/* A copy, in the order that it has after going through Properties into a HashMap. */
VrValue vr_properties_as_map(VrGroovy *groovy, VrValue map);
