/* The template engines. A template is translated to a closure, which sees its binding and nothing else. */
#include "groovy/methods/tables.h"
#include "groovy/scope.h"

typedef struct {
    Buffer code;
    const char *at;
    bool is_simple, escapes_backslashes;
} Translation;

/* Copies code up to @end, and passes that. The simple engine drops the line breaks in an expression. */
static void copy_code(Translation *self, const char *end, bool is_expression)
{
    const char *stop = strstr(self->at, end) ?: strchr(self->at, '\0');
    for (; self->at < stop; self->at++)
        vr_buffer_add(&self->code, self->at,
                      !(self->is_simple && is_expression && strchr("\r\n", *self->at)));
    self->at += *stop ? strlen(end) : 0;
}

static bool take(Translation *self, const char *text)
{
    bool is_there = strncmp(self->at, text, strlen(text)) == 0;
    self->at += is_there ? strlen(text) : 0;
    return is_there;
}

/* What the engines share. The code so far ends inside a string that is being printed. */
static bool translate_tag(Translation *self)
{
    const char *end = take(self, "${") ? "}" : take(self, "<%=") ? "%>" : NULL;
    if (end) {
        vr_buffer_add_text(&self->code, "${");
        copy_code(self, end, true);
        vr_buffer_add_text(&self->code, "}");
        return true;
    }
    if (!take(self, "<%"))
        return false;
    vr_buffer_add_text(&self->code, "\"\"\");");
    copy_code(self, "%>", false);
    /* Only the simple engine prints the nothing between two sections, which parts a "}" from its "else". */
    while (!self->is_simple && g_str_has_prefix(self->at, "<%") && self->at[2] != '=' && take(self, "<%")) {
        vr_buffer_add_text(&self->code, ";\n");
        copy_code(self, "%>", false);
    }
    vr_buffer_add_text(&self->code, ";\nout.print(\"\"\"");
    return true;
}

/* Here the text is a Groovy string, with its escapes and its "$a.b". */
static void translate_text(Translation *self)
{
    if (take(self, "\""))
        vr_buffer_add_text(&self->code, "\\\"");
    else if (self->is_simple && (take(self, "\r\n") || take(self, "\r")))
        vr_buffer_add_text(&self->code, "\n");
    else if (self->escapes_backslashes && take(self, "\\"))
        vr_buffer_add_text(&self->code, take(self, "$") ? "\\$" : "\\\\");
    else
        vr_buffer_add(&self->code, self->at++, 1);
}

/* Here it stands for itself, but for "$name" and a backslash before a tag. */
static void translate_streamed_text(Translation *self)
{
    if (*self->at == '$' && (g_ascii_isalpha(self->at[1]) || self->at[1] == '_')) {
        int length = (int)strspn(++self->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
        vr_buffer_printf(&self->code, "${%.*s}", length, self->at);
        self->at += length;
        return;
    }
    bool is_doubled = g_str_has_prefix(self->at, "\\\\${") || g_str_has_prefix(self->at, "\\\\<%");
    bool is_escape = g_str_has_prefix(self->at, "\\${") || g_str_has_prefix(self->at, "\\<%");
    self->at += is_doubled || is_escape;
    /* The character after a backslash or a dollar begins nothing. */
    for (int left = !is_doubled && strchr("\\$", *self->at) ? 2 : 1; left && *self->at; left--, self->at++) {
        vr_buffer_add(&self->code, "\\", strchr("\\\"$", *self->at) != NULL);
        vr_buffer_add(&self->code, self->at, 1);
    }
}

static VrValue compile(VrGroovy *groovy, Text code)
{
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    VrSyntaxTree *tree = vr_syntax_parse(code.bytes, code.length, diagnostics);
    vr_groovy_spend(groovy, code.length);
    if (tree)
        return vr_script_run(groovy, vr_script_new(groovy, "template", tree));
    const VrDiagnostic *first = diagnostics->pdata[0];
    /* Its code may be right for a script, as a function or an import is. */
    g_autoptr(GPtrArray) others = vr_diagnostics_new();
    g_autoptr(VrSyntaxTree) script =
        vr_syntax_parse(code.bytes + strlen("({->"), code.length - strlen("({->})"), others);
    if (script || (first->suggestion && strstr(first->suggestion, VR_ADVICE_JENKINS_CELL)))
        return vr_unsupported(groovy, "this template's code (%s)", first->message);
    return vr_throw(groovy, "GroovyRuntimeException", "Failed to parse template script: %s", first->message);
}

typedef struct {
    const Class *class;
    VrValue closure, variables;
    bool is_simple;
} Template;

static VrValue create_template(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, TRY(vr_read_rest(groovy, call->at[0])));
    if (strlen(text.bytes) < text.length)
        return vr_unsupported(groovy, "a template with a NUL character");
    Translation self = {
        {groovy}, text.bytes, vr_is_a(call->self, "SimpleTemplateEngine"), ordinal_of(call->self)};
    bool streams = vr_is_a(call->self, "StreamingTemplateEngine");
    vr_buffer_add_text(&self.code, "({->out.print(\"\"\"");
    while (*self.at)
        if (!translate_tag(&self))
            (streams ? translate_streamed_text : translate_text)(&self);
    vr_buffer_add_text(&self.code, "\"\"\")\n})");
    VrValue code = vr_buffer_finish(&self.code);
    if (!vr_groovy_spend(groovy, text.length / 8))
        return groovy->halted;
    if (is_null(groovy->templates))
        groovy->templates = vr_map_new(groovy);
    if (!vr_map_find(groovy->templates, code))
        vr_map_set(groovy, groovy->templates, code, TRY(compile(groovy, vr_text_of(groovy, code))));
    VrValue closure = TRY(vr_map_read(groovy, groovy->templates, code));
    return closure.kind == VR_VALUE_CLOSURE
               ? vr_native_new(groovy, "Template", (Template){NULL, closure, .is_simple = self.is_simple})
               : vr_throw(groovy, "GroovyRuntimeException", "Failed to parse template script");
}

static VrValue set_escaping(VrGroovy *groovy, const Call *call)
{
    ((Constant *)call->self.pointer)->ordinal = call->at[0].boolean;
    return VR_NULL;
}

const Method vr_engine_methods[] = {{"createTemplate", "s", create_template},
                                    {"createTemplate", "R", create_template},
                                    {"setEscapeBackslash", "b", set_escaping},
                                    {NULL}};

static VrValue make(VrGroovy *groovy, const Call *call)
{
    const Template *template = call->self.pointer;
    return vr_native_new(groovy, "Writable",
                         (Template){NULL, template->closure, call->count ? call->at[0] : vr_map_new(groovy),
                                    template->is_simple});
}

const Method vr_template_methods[] = {{"make", "|m", make}, {NULL}};

typedef struct {
    VrValue variables, out;
    bool prints; /* in the other engines, print() goes to the controller's own log */
} Rendering;

static VrValue variable_get(VrGroovy *groovy, void *data, const char *name)
{
    const Rendering *self = data;
    if (vr_str_equal(name, "out"))
        return self->out;
    VrValue key = vr_value_string(groovy, name), value = TRY(vr_map_read(groovy, self->variables, key));
    if (!is_null(value) || vr_map_find(self->variables, key))
        return value;
    return vr_str_equal(name, "binding")
               ? vr_native_new(groovy, "TemplateBinding", (Template){.variables = self->variables})
               : vr_throw(groovy, "MissingPropertyException", "No such property: %s for class: template",
                          name);
}

static VrValue variable_set(VrGroovy *groovy, void *data, const char *name, VrValue value)
{
    return vr_subscript_assign(groovy, ((const Rendering *)data)->variables, vr_value_string(groovy, name),
                               value);
}

static VrValue function_call(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Rendering *self = data;
    if (vr_word_in(call->name, "print println printf"))
        return self->prints ? vr_groovy_invoke(groovy, self->out, call) : VR_NULL;
    VrValue held = vr_map_get(self->variables, call->name);
    if (vr_str_equal(call->name, "sprintf"))
        return vr_invoke_named(groovy, vr_class_named("String"), "format", call->arguments, call->count);
    return is_null(held)
               ? vr_unsupported(groovy, "the function %s in a template", vr_invocation_text(groovy, call))
               : vr_closure_call(groovy, held, call->arguments, call->count);
}

static VrValue render_to(VrGroovy *groovy, const Template *template, VrValue out)
{
    static const VrObjectClass class = {"Binding", variable_get, variable_set, function_call};
    Rendering *rendering = vr_groovy_alloc(groovy, sizeof *rendering);
    *rendering = (Rendering){template->variables, out, template->is_simple};
    VrValue closure =
        vr_closure_with_delegate(groovy, template->closure, vr_object_new(groovy, &class, rendering), true);
    TRY(vr_closure_call(groovy, closure, NULL, 0));
    return out;
}

static VrValue render(VrGroovy *groovy, const Template *template)
{
    VrValue out = TRY(vr_invoke_named(groovy, vr_class_named("StringWriter"), "new", NULL, 0));
    return vr_string_of(groovy, TRY(render_to(groovy, template, out)));
}

static VrValue write_to(VrGroovy *groovy, const Call *call)
{
    return call->count ? render_to(groovy, call->self.pointer, call->at[0])
                       : render(groovy, call->self.pointer);
}

const Method vr_writable_methods[] = {{"toString", "", write_to}, {"writeTo", "W", write_to}, {NULL}};

static void print_rendered(Buffer *out, const void *self)
{
    VrValue text = render(out->groovy, self);
    if (vr_thrown(text))
        vr_groovy_defer(out->groovy, text);
    else
        vr_buffer_add_value(out, text);
}

static VrValue binding_call(VrGroovy *groovy, VrValue self, const VrInvocation *call)
{
    VrValue variables = ((const Template *)self.pointer)->variables;
    if (vr_str_equal(call->name, "getVariables"))
        return variables;
    const char *name = call->count == 1 ? vr_value_text(groovy, *call->arguments) : NULL;
    return name && vr_str_equal(call->name, "hasVariable") ? vr_value_boolean(vr_map_has(variables, name))
           : name && vr_str_equal(call->name, "getVariable")
               ? variable_get(groovy, &(Rendering){variables}, name)
               : VR_MISSING;
}

static const Method statics[] = {{"new", "", vr_method_new}, {"newInstance", "", vr_method_new}, {NULL}};
static const Native writable = {print_rendered}, binding = {.call = binding_call};

#define ENGINE(name)                                                                                         \
    {                                                                                                        \
        name, "groovy.text", NATIVE = &vr_plain_native, .statics = statics, .supertypes = "TemplateEngine"   \
    }

const Class vr_template_classes[] = {
    {"TemplateEngine", "groovy.text"},
    ENGINE("SimpleTemplateEngine"),
    ENGINE("GStringTemplateEngine"),
    ENGINE("StreamingTemplateEngine"),
    {"Template", "groovy.text", NATIVE = &vr_plain_native},
    {"Writable", "groovy.lang", NATIVE = &writable},
    {"TemplateBinding", "groovy.text", NATIVE = &binding, .supertypes = "Binding"},
    {NULL},
};
