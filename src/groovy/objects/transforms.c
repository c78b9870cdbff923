/* The methods that @ToString, @EqualsAndHashCode, @Canonical and their like give a class. */
#include "objects.h"

#define HASH_SEED 127
#define HASH_MULTIPLIER 31

const VrSyntax *vr_class_transform(const VrClass *class, Transform transform)
{
    static const char *const names[] = {[TRANSFORM_TO_STRING] = "ToString",
                                        [TRANSFORM_EQUALS] = "EqualsAndHashCode",
                                        [TRANSFORM_TUPLE] = "TupleConstructor"};
    return vr_member_annotation(class->head, names[transform])
               ?: vr_member_annotation(class->head, "Canonical")
               ?: vr_member_annotation(class->head, "Immutable");
}

/* @names is a list of strings, or one string with commas. */
static bool is_among(const VrSyntax *names, const char *name)
{
    for (unsigned i = 0; i < names->count; i++)
        if (is_among(names->children[i], name))
            return true;
    g_auto(GStrv) words = g_strsplit_set(vr_syntax_string(names) ?: "", ", ", -1);
    return g_strv_contains((const char *const *)words, name);
}

static void add_fields(GPtrArray *fields, const VrClass *class, const VrSyntax *annotation, bool properties)
{
    const VrSyntax *includes = vr_annotation_value(annotation, "includes"),
                   *excludes = vr_annotation_value(annotation, "excludes");
    for (unsigned i = 0; i < class->members->len; i++) {
        Member *field = class->members->pdata[i];
        const char *name = field->syntax->text;
        if (field->syntax->kind == VR_SYNTAX_DECLARE && !vr_member_is_static(field) &&
            vr_member_is_property(field) == properties && (!includes || is_among(includes, name)) &&
            !(excludes && is_among(excludes, name)))
            g_ptr_array_add(fields, field);
    }
}

GPtrArray *vr_transform_fields(const VrClass *class, Transform transform)
{
    const VrSyntax *annotation = vr_class_transform(class, transform);
    bool inherits = vr_annotation_flag(annotation, "includeSuperProperties", false);
    GPtrArray *fields = g_ptr_array_new();
    for (unsigned i = class->lineage->len; inherits && transform == TRANSFORM_TUPLE && i-- > 1;)
        add_fields(fields, class->lineage->pdata[i], annotation, true);
    add_fields(fields, class, annotation, true);
    for (unsigned i = 1; inherits && transform == TRANSFORM_TO_STRING && i < class->lineage->len; i++)
        add_fields(fields, class->lineage->pdata[i], annotation, true);
    if (vr_annotation_flag(annotation, "includeFields", false))
        add_fields(fields, class, annotation, false);
    return fields;
}

static VrValue value_of(VrGroovy *groovy, Instance *instance, const Member *field)
{
    return vr_member_is_property(field) ? vr_declared_get(groovy, instance, 0, field->syntax->text)
                                        : vr_field_read(groovy, instance, field);
}

static VrValue call_super(VrGroovy *groovy, Instance *instance, const VrClass *class,
                          const VrInvocation *call)
{
    return vr_instance_call(groovy, instance, vr_class_distance(instance->class, class) + 1, call);
}

static VrValue to_string(VrGroovy *groovy, Instance *instance, const VrClass *class, const VrInvocation *call)
{
    const VrSyntax *annotation = vr_class_transform(class, TRANSFORM_TO_STRING);
    bool has_names = vr_annotation_flag(annotation, "includeNames", false);
    bool skips_nulls = vr_annotation_flag(annotation, "ignoreNulls",
                                          annotation == vr_member_annotation(class->head, "Immutable"));
    g_autoptr(GPtrArray) fields = vr_transform_fields(class, TRANSFORM_TO_STRING);
    const char *dot =
        vr_annotation_flag(annotation, "includePackage", true) ? NULL : strrchr(class->name, '.');
    const char *comma = "";
    Buffer buffer = {groovy};
    vr_buffer_printf(&buffer, "%s(", dot ? dot + 1 : class->name);
    for (unsigned i = 0; i < fields->len; i++) {
        const Member *field = fields->pdata[i];
        VrValue value = TRY(value_of(groovy, instance, field));
        if (skips_nulls && is_null(value))
            continue;
        vr_buffer_printf(&buffer, "%s%s%s", comma, has_names ? field->syntax->text : "",
                         has_names ? ":" : "");
        vr_buffer_add_value(&buffer,
                            vr_instance_of(value) == instance ? vr_value_string(groovy, "(this)") : value);
        comma = ", ";
    }
    if (vr_annotation_flag(annotation, "includeSuper", false)) {
        VrValue inherited = TRY(call_super(groovy, instance, class, call));
        vr_buffer_printf(&buffer, "%s%s%s", comma, has_names ? "super:" : "",
                         vr_value_text(groovy, inherited));
    }
    vr_buffer_add_text(&buffer, ")");
    return vr_buffer_finish(&buffer);
}

static bool calls_super(const VrClass *class)
{
    return vr_annotation_flag(vr_class_transform(class, TRANSFORM_EQUALS), "callSuper", false);
}

/* The class whose equals() an instance has. Only those with the same one can be equal. */
static const VrClass *equality_of(const Instance *instance)
{
    vr_lineage_foreach (instance->class, each)
        if (vr_class_transform(each, TRANSFORM_EQUALS))
            return each;
    return NULL;
}

static VrValue equals(VrGroovy *groovy, Instance *instance, const VrClass *class, const VrInvocation *call)
{
    Instance *other = vr_instance_of(call->arguments[0]);
    if (other == instance)
        return vr_value_boolean(true);
    if (!other || other->is_class || vr_class_distance(other->class, class) < 0 ||
        vr_class_distance(instance->class, equality_of(other)) < 0 ||
        (calls_super(class) && !vr_value_truth(TRY(call_super(groovy, instance, class, call)))))
        return vr_value_boolean(false);
    g_autoptr(GPtrArray) fields = vr_transform_fields(class, TRANSFORM_EQUALS);
    for (unsigned i = 0; i < fields->len; i++) {
        VrValue own = TRY(value_of(groovy, instance, fields->pdata[i]));
        VrValue theirs = TRY(value_of(groovy, other, fields->pdata[i]));
        bool is_circular = vr_instance_of(own) == instance && vr_instance_of(theirs) == other;
        if (!is_circular && !vr_value_equal(groovy, own, theirs))
            return vr_value_boolean(false);
    }
    return vr_value_boolean(true);
}

static VrValue hash_code(VrGroovy *groovy, Instance *instance, const VrClass *class, const VrInvocation *call)
{
    g_autoptr(GPtrArray) fields = vr_transform_fields(class, TRANSFORM_EQUALS);
    uint32_t hash = HASH_SEED;
    for (unsigned i = 0; i < fields->len; i++) {
        VrValue value = TRY(value_of(groovy, instance, fields->pdata[i]));
        if (vr_instance_of(value) != instance)
            hash = hash * HASH_MULTIPLIER + vr_value_hash(groovy, value);
    }
    if (calls_super(class))
        hash = hash * HASH_MULTIPLIER + (uint32_t)TRY(call_super(groovy, instance, class, call)).integer;
    return vr_value_integer((int32_t)hash);
}

VrValue vr_transform_call(VrGroovy *groovy, Instance *instance, const VrClass *class,
                          const VrInvocation *call)
{
    if (!call->count && vr_str_equal(call->name, "getInstance"))
        return vr_class_singleton(groovy, (VrClass *)class);
    if (!call->count && vr_str_equal(call->name, "getLog") && vr_member_annotation(class->head, "Log"))
        return vr_invoke_named(groovy, vr_class_named("java.util.logging.Logger"), "getLogger",
                               (VrValue[]){vr_value_string(groovy, class->name)}, 1);
    if (instance->is_class)
        return VR_MISSING;
    if (!call->count && vr_str_equal(call->name, "toString") &&
        vr_class_transform(class, TRANSFORM_TO_STRING))
        return to_string(groovy, instance, class, call);
    if (!vr_class_transform(class, TRANSFORM_EQUALS))
        return VR_MISSING;
    if (call->count == 1 && vr_str_equal(call->name, "equals"))
        return equals(groovy, instance, class, call);
    return !call->count && vr_str_equal(call->name, "hashCode") ? hash_code(groovy, instance, class, call)
                                                                : VR_MISSING;
}
