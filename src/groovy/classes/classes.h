/* classes.h: what files declare. The checker and the interpreter share it, and it holds no values. */
#pragma once

#include "groovy/methods.h"
#include "groovy/syntax/tree.h"
#include "varroa/groovy/codebase.h"

#define MAX_CLASS_NAME 256
#define MAX_LINEAGE 64
#define UNNAMED_SCRIPT "WorkflowScript" /* the class of one that is not a library's */

#define FUNCTIONAL_INTERFACES "Comparator Function BiFunction Predicate Supplier Consumer BiConsumer "

typedef struct Source Source;
typedef struct Instance Instance;

typedef enum {
    USE_CLASS,    /* @class, whose static fields get their values */
    USE_NEW,      /* an instance of @class */
    USE_MEMBER,   /* the methods @name of @class */
    USE_METHOD,   /* the methods @name of whatever has been made */
    USE_PROPERTY, /* the same for the accessors of @name */
    USE_GLOBAL,   /* the methods @name of the variable @global, or with no @name any of them */
    USE_LOADED,   /* an instance of a class with the simple @name, which the `library` step gave */
    USE_THIS,     /* @class is handed on, so that anything may call its methods */
} UseKind;

typedef struct {
    UseKind kind;
    VrClass *class;
    const char *name, *global;
} Use;

/* A function, a field, an initializer, the head of a class or the statements of a script. */
typedef struct {
    const VrSyntax *syntax;
    VrClass *owner;
    const VrSyntax *const *annotations;
    unsigned annotation_count;
    unsigned slot; /* of a field, among its owner's static or other ones */

    GArray *uses;      /* which the check finds */
    GPtrArray *errors; /* NULL if it has none */
    bool is_reached;
} Member;

struct VrClass {
    const char *name; /* as Java has it: demo.Outer$Inner */
    const char *simple_name;
    Source *source;
    unsigned flags;               /* its node's */
    bool is_script, has_delegate; /* the latter is a field with @Delegate */
    VrClass *outer;
    Member *head;
    GPtrArray *members; /* in order; it owns them */
    GPtrArray *constructors;
    GHashTable *methods; /* a name, and an array of Members */
    GHashTable *fields, *nested;
    unsigned field_count, static_count, anonymous_count;

    /* Once it is linked. */
    VrClass *parent;
    GPtrArray *lineage;       /* itself, and all that it extends and implements, in the order of search */
    GPtrArray *builtin_types; /* the names of those that are not a script's own */
    ExceptionClass exception; /* has a name if it is one */
    const char *collection;   /* the class of list, set or map that it extends, or NULL */
    const char *fault;        /* why it could not be linked */
    const char *unknown_type; /* that it extends or implements, if that is why */
    bool is_linking;

    bool is_used, is_made, is_exposed; /* by what is reached */

    /* Once a run has used it. */
    Instance *statics;
    VrObjectClass hooks;
};

typedef struct {
    const VrSyntax *syntax;
    const char *class_name;
    const char *member, *alias; /* NULL for ".*" */
    VrClass *class;             /* NULL if it is not a script's own */
} StaticImport;

/* A tree owns its Source. */
struct Source {
    VrSyntaxTree *tree;
    VrCodebase *codebase; /* may be NULL */
    const char *file, *text;
    const char *package;
    bool is_library, is_broken; /* the latter could not be parsed, and has an empty tree */
    bool is_resolved, is_checked;
    VrClass *script;
    GPtrArray *classes;    /* all, with the script first; it owns them */
    GHashTable *top_level; /* by simple name */
    GHashTable *imports;   /* a simple name, and its full name */
    GPtrArray *packages;   /* imported with ".*" */
    GArray *static_imports;
    GHashTable *defined;    /* names, with their Defined flags */
    GPtrArray *diagnostics; /* of a library's file, outside its members */
};

typedef enum {
    DEFINED_FUNCTION = 1 << 0, /* by a script */
    DEFINED_METHOD = 1 << 1,   /* by a class */
    DEFINED_PROPERTY = 1 << 2,
    DEFINED_CALLABLE = 1 << 3, /* a field, variable or key that may hold a closure */
} Defined;

/* declare.c */
Source *vr_source_of(VrSyntaxTree *tree, VrCodebase *codebase, const char *script_name); /* made once */
const char *vr_source_keep(Source *source, const char *format, ...) G_GNUC_PRINTF(2, 3);
void vr_defined_add(GHashTable *defined, const char *name, unsigned flags);
/* One of Groovy's own, by its simple name. */
const VrSyntax *vr_member_annotation(const Member *member, const char *name);
const VrSyntax *vr_annotation_value(const VrSyntax *annotation, const char *name); /* which may be NULL */
bool vr_annotation_flag(const VrSyntax *annotation, const char *name, bool otherwise);
bool vr_member_is_static(const Member *member);
bool vr_member_is_property(const Member *field);
/* "name" for getName, isName or setName, else NULL. */
const char *vr_accessor_property(char property[MAX_ACCESSOR], const char *method);

/* link.c */
void vr_class_link(VrClass *class);
void vr_source_resolve(Source *source); /* links its classes, and gives its nodes their @class and @type */
#define vr_lineage_foreach(class, each)                                                                      \
    for (VrClass **each##_at = (VrClass **)(class)->lineage->pdata, *(each);                                 \
         each##_at < (VrClass **)(class)->lineage->pdata + (class)->lineage->len && ((each) = *each##_at);   \
         each##_at++)
int vr_class_distance(const VrClass *class, const VrClass *ancestor); /* negative if it is none */
/* These search the lineage. */
Member *vr_class_field(const VrClass *class, const char *name);
bool vr_class_has_method(const VrClass *class, const char *name);
bool vr_class_has_property(const VrClass *class, const char *name); /* a field or a getter */
bool vr_class_leaves_abstract(const VrClass *class, const char *method);
unsigned vr_class_count_abstract(const VrClass *class);
bool vr_class_implements(const VrClass *class, const char *builtin_type);
/* Whether @type, by a simple or full name, is one of Java's interfaces that a class may implement. */
bool vr_type_is_interface(const char *type);

/* codebase.c. All accept a NULL @codebase. */
typedef struct {
    char *name, *file; /* of its class, and with its library's before its path */
    const char *path, *text;
    bool is_global;
    Source *source;
    VrClass *class;
} File;

typedef struct Reach Reach;

struct VrCodebase {
    VrCodebaseCheck check;
    void *data;
    GPtrArray *files, *scripts;
    GHashTable *named;    /* Files, by their classes' names */
    GHashTable *classes;  /* those at the top of the files that are parsed */
    GHashTable *defined;  /* as a Source has, for those files */
    GHashTable *mentions; /* see index.c */
    unsigned indexed;     /* how many files are in that */
    size_t parsed;
    bool expects_more;
    bool checks_all; /* each file is judged by itself, so what one class might allow excuses no other file */
    Reach *reach;
};

Source *vr_codebase_parse(VrCodebase *codebase, File *file);
VrClass *vr_codebase_find(VrCodebase *codebase, const char *full_name);
VrClass *vr_codebase_find_simple(VrCodebase *codebase, const char *simple_name); /* NULL unless just one */
VrClass *vr_codebase_global_class(VrCodebase *codebase, const char *name);
void vr_source_admit(Source *source); /* checks a library's file, once */
/* Whether @source, or any file of its codebase, defines @name in one of those ways. */
bool vr_source_knows(Source *source, const char *name, unsigned defined);

/* index.c: the Files that may declare @name, or NULL. It finds them without parsing. */
const GPtrArray *vr_codebase_candidates(VrCodebase *codebase, const char *name);

/* reach.c */
void vr_reach_free(Reach *reach);
