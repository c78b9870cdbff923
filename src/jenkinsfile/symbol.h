/* symbol.h: the table of all that a Jenkinsfile may call: steps, and the things that steps and directives
 * take, such as credential bindings and options. Arguments are JSON, so that one function checks both what is
 * written in the file and what a run computes. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/base/text.h"
#include "varroa/groovy/value.h"

typedef struct VrStepCall VrStepCall;

typedef enum {
    VR_TAKES_BODY = 1 << 0,
    VR_NEEDS_NODE = 1 << 1,
    VR_IS_OPTION = 1 << 2, /* a step that "options" may put around a pipeline or a stage */
    VR_IS_RAW = 1 << 4,    /* it reads its own arguments */
    VR_IS_PLAIN = 1 << 5,  /* what a map with no name or $class is, in its family */
    VR_IN_STAGE = 1 << 6,  /* an option that a stage may have too */
    VR_BODY_IS_OPTIONAL = 1 << 15,
} VrSymbolFlag;

/* Arguments that are accepted and have no effect. Lint and the run's log give the reason. */
typedef struct {
    const char *arguments; /* names that are not in the signature, with spaces between */
    const char *reason;    /* follows "is ignored, because" */
} VrIgnored;

#define VR_IGNORES(...) .ignores = ((const VrIgnored[]){__VA_ARGS__, {0}})

/* A signature is words of the form NAME[!][:TYPE][=VALUE|VALUE...], and the first may be given unnamed.
 * "!" is required, and the values are the only ones that Varroa has. TYPE is
 * bool, int, texts, text-or-null, any, a family's name, or that name in brackets for a list; without one it
 * is text. The word "*" takes any other argument, and is only for a symbol that is ignored. */
typedef struct {
    const char *name;
    const char *signature;
    unsigned flags;
    VrValue (*run)(VrStepCall *step);
    /* Further rules. Before a run, any argument may be unknown, and then reads as absent. */
    bool (*check)(const json_t *arguments, GError **error);
    const char *class;        /* its name in [$class: ...] */
    const char *ignored;      /* why the whole symbol has no effect */
    const VrIgnored *ignores; /* ends with an empty row */
} VrSymbol;

typedef struct {
    const char *name;
    const char *noun;
    const VrSymbol *symbols; /* ends with a row that has no name */
    bool is_directive;       /* not functions: only a declarative section, or a map, can name them */
} VrFamily;

#define VR_STEPS "step"

/* Each file's rows. A list ends with a family that has no name, and several files add to one family. */
extern const VrFamily vr_declarative_agent_symbols[], vr_archive_symbols[], vr_binding_symbols[],
    vr_build_symbols[], vr_control_symbols[], vr_coverage_symbols[], vr_data_symbols[], vr_docker_symbols[],
    vr_file_symbols[], vr_gate_symbols[], vr_git_symbols[], vr_http_symbols[], vr_issue_symbols[],
    vr_property_symbols[], vr_library_symbols[], vr_mail_symbols[], vr_node_symbols[], vr_parameter_symbols[],
    vr_pod_symbols[], vr_pom_symbols[], vr_scan_symbols[], vr_script_symbols[], vr_service_symbols[],
    vr_shell_symbols[], vr_stage_symbols[], vr_tool_symbols[], vr_utility_symbols[], vr_when_symbols[];
extern const VrFamily vr_cache_symbols[];

typedef struct {
    const char *name, *type; /* the type is without brackets */
    GStrv values;
    const char *ignored; /* the reason, if it is */
    bool required, is_list;
} VrParameter;

/* Results last for ever. */
const VrSymbol *vr_symbol_find(const char *family, const char *name_or_class);
/* The functions of this name that are not steps, in every family. NULL if there is none. */
const GPtrArray *vr_symbols_named(const char *name);
const VrParameter *vr_symbol_parameters(const VrSymbol *symbol); /* ends with one that has no name */
/* NULL-terminated. With no @family, those of every function. */
const char *const *vr_symbol_names(const char *family);
const char *vr_family_noun(const char *family);
GList *vr_family_names(void); /* in the order of their nouns; the caller frees the list */

/* The caller frees these. */
char *vr_parameter_list_values(const VrParameter *parameter);
char *vr_symbols_markdown(void);

/* Keys that no argument has: an unnamed one, the name of a nested call, and what only a run can tell. */
#define VR_UNNAMED "<unnamed>"
#define VR_SYMBOL "$symbol"
#define VR_UNKNOWN "$unknown"
#define VR_WRITTEN                                                                                           \
    "$written" /* beside that, for a template: its plain parts, with a space for each other                  \
                */

typedef struct {
    GPtrArray *diagnostics;
    VrPosition at;
    GHashTable *places; /* before a run: from each JSON object to the syntax that it stands for */
    bool notes_ignored; /* adds a warning for each thing that is ignored, unless one says so already */
    bool lacks;         /* is set by a fault that may be none in Jenkins */
} VrBinder;

/* Checks @arguments, and rewrites them so that each has its name and type. Nulls are removed, and a nested
 * symbol gets VR_SYMBOL. False has added a diagnostic. */
bool vr_symbol_bind(const VrSymbol *symbol, json_t *arguments, VrBinder *binder);
/* A call's one argument as an object of arguments. Steals @argument. */
json_t *vr_arguments_from(json_t *argument);
bool vr_symbol_is(const json_t *bound, const char *name);
/* For what is true unless it is given. */
bool vr_argument_unless_false(const json_t *arguments, const char *name);
/* NULL if it is absent or empty. */
const char *vr_argument_text(const json_t *arguments, const char *name);
/* For a check: refuses all but exactly one of the two. */
bool vr_arguments_one_of(const json_t *arguments, const char *first, const char *second, GError **error);
