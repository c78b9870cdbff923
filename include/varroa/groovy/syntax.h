/* syntax.h: Groovy source as a tree. A tree owns its nodes and their text. It changes only once, when the
 * names of classes in it are resolved.
 *
 * Every node has the same shape. Beside each kind below are its @text and, in brackets, its children.
 * No child is NULL. Parentheses leave no node, and `a b`, `a(b)` and `a(b) { }` are all one CALL. */
#pragma once

#include <stdint.h>

#include "varroa/groovy/diagnostic.h"

#define VR_SYNTAX_MAX_TEXT ((size_t)1 << 20)
#define VR_SYNTAX_MAX_DEPTH 400 /* of a tree, so a walker may recurse */

typedef enum {
    /* Expressions */
    VR_SYNTAX_NULL,
    VR_SYNTAX_BOOLEAN,   /* "true" or "false" */
    VR_SYNTAX_NUMBER,    /* as written, with its "-" if it has one */
    VR_SYNTAX_STRING,    /* the value, with escapes resolved */
    VR_SYNTAX_TEMPLATE,  /* [part...]: STRINGs and the expressions between them, as in "a${b}" */
    VR_SYNTAX_LIST,      /* [item...] */
    VR_SYNTAX_MAP,       /* [ENTRY or SPREAD...] */
    VR_SYNTAX_ENTRY,     /* the key if that is a STRING, as a bare word is, else NULL; [key, value] */
    VR_SYNTAX_SPREAD,    /* [list or map] */
    VR_SYNTAX_CLOSURE,   /* [PARAMETERS, BLOCK]; PARAMETERS is EMPTY if there is no "->" */
    VR_SYNTAX_VARIABLE,  /* its name, "this" or "super" */
    VR_SYNTAX_PROPERTY,  /* its name; [object]. For a."$b" the name is NULL; [object, name] */
    VR_SYNTAX_INDEX,     /* [object, index] */
    VR_SYNTAX_CALL,      /* the function's name; [argument...]. Named arguments are one MAP, which is first */
    VR_SYNTAX_METHOD,    /* its name; [object, argument...] */
    VR_SYNTAX_POINTER,   /* the method's name in a.&b; [object] */
    VR_SYNTAX_NEW,       /* the class as written, with @type; [argument..., CLASS?]. The last is anonymous */
    VR_SYNTAX_UNARY,     /* "!", "-", "+" or "~"; [operand] */
    VR_SYNTAX_INCREMENT, /* "++" or "--"; [target] */
    VR_SYNTAX_BINARY,    /* the operator, such as "+", "&&", "?:", "in" or "..<"; [left, right] */
    VR_SYNTAX_TERNARY,   /* [condition, then, else] */
    VR_SYNTAX_ASSIGN,    /* "=", "+=" and so on; [target, value]. The target of (a, b) = c is a LIST */
    VR_SYNTAX_CAST,      /* "as", "instanceof", or "(" for a cast; with @type; [operand] */

    /* Statements. An expression is one too. */
    VR_SYNTAX_EMPTY,       /* stands for a part that was left out */
    VR_SYNTAX_BLOCK,       /* [statement...] */
    VR_SYNTAX_DECLARE,     /* the name, with @type; [value?]. `def a, b` is two of them */
    VR_SYNTAX_DESTRUCTURE, /* def (a, b) = c: [value, DECLARE...] */
    VR_SYNTAX_IF,          /* [condition, BLOCK, BLOCK?] */
    VR_SYNTAX_WHILE,       /* its label or NULL; [condition, BLOCK] */
    VR_SYNTAX_FOR,         /* its label or NULL; [start, condition, step, BLOCK] */
    VR_SYNTAX_FOR_IN,      /* its label or NULL; [DECLARE, collection, BLOCK] */
    VR_SYNTAX_SWITCH,      /* its label or NULL; [subject, CASE...] */
    VR_SYNTAX_CASE,        /* [value, BLOCK]; the value of "default" is EMPTY */
    VR_SYNTAX_BREAK,       /* the label or NULL */
    VR_SYNTAX_CONTINUE,    /* the label or NULL */
    VR_SYNTAX_RETURN,      /* [value?] */
    VR_SYNTAX_THROW,       /* [exception] */
    VR_SYNTAX_ASSERT,      /* the condition's source; [condition, message?] */
    VR_SYNTAX_TRY,         /* [BLOCK, CATCH..., BLOCK?]; the last is "finally" */
    VR_SYNTAX_CATCH,       /* the variable; [BLOCK, TYPE...] */
    VR_SYNTAX_FUNCTION,    /* its name, with @type; [PARAMETERS, BLOCK, CALL?]. Only at the top of a file or a
                              class. The last is a constructor's this() or super() */
    VR_SYNTAX_PACKAGE,     /* its name */
    VR_SYNTAX_TYPE,        /* only @type */
    VR_SYNTAX_CLASS,      /* its name, with @type for what it extends; [TYPE..., member...]. The first are its
                             interfaces, and a member is a DECLARE, FUNCTION, CLASS, BLOCK or ANNOTATION */
    VR_SYNTAX_PARAMETERS, /* [DECLARE...], whose values are defaults */
    VR_SYNTAX_IMPORT,     /* the class, or a package and ".*"; @type is the name after "as" */
    VR_SYNTAX_ANNOTATION, /* its name; [argument...]. It stands before what it marks. @Field and @NonCPS are
                             flags */
} VrSyntaxKind;

typedef enum {
    VR_SYNTAX_NAMED = 1 << 0,     /* a MAP made of named arguments, with no brackets */
    VR_SYNTAX_SAFE = 1 << 1,      /* a PROPERTY or METHOD after "?." */
    VR_SYNTAX_EACH = 1 << 2,      /* a PROPERTY or METHOD after "*." */
    VR_SYNTAX_POSTFIX = 1 << 3,   /* an INCREMENT */
    VR_SYNTAX_FIELD = 1 << 4,     /* a DECLARE with @Field, or in a class */
    VR_SYNTAX_NON_CPS = 1 << 5,   /* a FUNCTION with @NonCPS */
    VR_SYNTAX_STATIC = 1 << 6,    /* an IMPORT, or a member */
    VR_SYNTAX_GROUPED = 1 << 7,   /* an expression that was in parentheses */
    VR_SYNTAX_LABELLED = 1 << 8,  /* a statement after "word:", which is often a map entry out of place */
    VR_SYNTAX_DIRECT = 1 << 9,    /* a PROPERTY after ".@" */
    VR_SYNTAX_COMPUTED = 1 << 10, /* a CALL or METHOD, as in a."$b"(), whose first argument is its name */
    VR_SYNTAX_ARRAY = 1 << 11,    /* a NEW whose arguments are the sizes in [ ] */
    VR_SYNTAX_ACCESS = 1 << 12,   /* a member that is public, protected or private, and so is no property */
    VR_SYNTAX_PRIVATE = 1 << 13,
    VR_SYNTAX_FINAL = 1 << 14,
    VR_SYNTAX_ABSTRACT = 1 << 15,    /* a CLASS, or a FUNCTION that has no body */
    VR_SYNTAX_CONSTRUCTOR = 1 << 16, /* a FUNCTION */
    VR_SYNTAX_INTERFACE = 1 << 17,   /* a CLASS, which may be an annotation */
    VR_SYNTAX_TRAIT = 1 << 18,
    VR_SYNTAX_ENUM = 1 << 19,      /* a CLASS, or the DECLARE of one of its constants, whose value is a NEW */
    VR_SYNTAX_ANONYMOUS = 1 << 20, /* a CLASS, whose @type may be an interface */
} VrSyntaxFlag;

typedef struct VrClass VrClass;

typedef struct VrSyntax VrSyntax;
struct VrSyntax {
    VrSyntaxKind kind;
    unsigned flags;
    VrPosition at;    /* of its name or operator, else of its start */
    const char *text; /* UTF-8 */
    const char *type; /* a class, less any <...>; "[]" ends an array or varargs; NULL for def */
    VrClass *class;   /* the script's own class that @type or this node names, once that is resolved */
    size_t length;    /* of @text, which in a STRING may hold NULs */
    unsigned depth;   /* of the tree from here down */
    unsigned count;
    const VrSyntax *children[];
};

typedef struct VrSyntaxTree VrSyntaxTree;
void vr_syntax_tree_free(VrSyntaxTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrSyntaxTree, vr_syntax_tree_free)

/* Accepts a byte order mark, CRLF and a "#!" line. NULL adds an error to @diagnostics. */
VrSyntaxTree *vr_syntax_parse(const char *source, size_t length, GPtrArray *diagnostics);
const VrSyntax *vr_syntax_root(const VrSyntaxTree *tree); /* a BLOCK */

/* Visits @node and then, if @visit gave true, each of its children in the same way. */
void vr_syntax_walk(const VrSyntax *node, bool (*visit)(const VrSyntax *node, void *data), void *data);

/* The arguments of a CALL, METHOD, NEW or ANNOTATION, sorted out. */
typedef struct {
    const VrSyntax *named; /* the first argument, if that is a MAP, with or without brackets */
    const VrSyntax *const *positional;
    unsigned count;       /* of those between the two */
    const VrSyntax *body; /* the last argument, if that is a CLOSURE */
} VrSyntaxArguments;
VrSyntaxArguments vr_syntax_arguments(const VrSyntax *call);

/* These accept NULL, and give NULL for a node of another kind. */
const VrSyntax *vr_syntax_entry(const VrSyntax *map, const char *key); /* the value */
const VrSyntax *vr_syntax_body(const VrSyntax *closure);               /* its BLOCK */
const char *vr_syntax_string(const VrSyntax *string);
bool vr_syntax_is_call(const VrSyntax *node, const char *name);

/* Writes the name that a variable and its properties spell, as "a.b.C". False for any other, or a longer one.
 */
bool vr_syntax_dotted(const VrSyntax *node, char *name, size_t size);
