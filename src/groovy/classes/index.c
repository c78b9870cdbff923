/* Finds the files that may declare a name, in one pass over their text, which is many times quicker than
 * parsing them. It knows nothing of strings or comments, so it may name too many.
 *
 * A member is a word that follows a type or a modifier, or that is given a closure. A class is a word that
 * follows "class" or its like, and is filed with a "{" after it. Only a hash of each is kept. */
#include "classes.h"

#define KEYWORD_SLOTS 256

typedef enum {
    AFTER_OTHER,
    AFTER_TYPE,
    AFTER_CLASS,
} After;

/* Looked up for every byte and word of a library. */
typedef struct {
    bool is_in_word[256];
    struct {
        unsigned hash;
        After after;
    } keywords[KEYWORD_SLOTS];
} Tables;

static unsigned hash_more(unsigned hash, char c)
{
    return hash * 33 + (unsigned char)c;
}

static void mention(VrCodebase *codebase, File *file, unsigned hash)
{
    GPtrArray *files = g_hash_table_lookup(codebase->mentions, GUINT_TO_POINTER(hash));
    if (!files)
        g_hash_table_insert(codebase->mentions, GUINT_TO_POINTER(hash), files = g_ptr_array_new());
    if (!files->len || files->pdata[files->len - 1] != file)
        g_ptr_array_add(files, file);
}

static unsigned hash_word(const char *word)
{
    unsigned hash = 0;
    for (; *word; word++)
        hash = hash_more(hash, *word);
    return hash;
}

static unsigned keyword_slot(const Tables *tables, unsigned hash)
{
    unsigned slot = hash % KEYWORD_SLOTS;
    while (tables->keywords[slot].after && tables->keywords[slot].hash != hash)
        slot = (slot + 1) % KEYWORD_SLOTS;
    return slot;
}

static void add_keywords(Tables *tables, const char *const *words, After after)
{
    for (; *words; words++) {
        unsigned hash = hash_word(*words), slot = keyword_slot(tables, hash);
        tables->keywords[slot].hash = hash;
        tables->keywords[slot].after = after;
    }
}

static void fill_tables(Tables *tables)
{
    for (int c = 0; c < 256; c++)
        tables->is_in_word[c] = g_ascii_isalnum(c) || c == '_' || c == '$' || c & 0x80;
    add_keywords(tables, (const char *[]){"class", "enum", "interface", "trait", NULL}, AFTER_CLASS);
    add_keywords(tables,
                 (const char *[]){"def", "void", "static", "final", "public", "private", "protected",
                                  "abstract", "synchronized", "boolean", "int", "long", "double", "float",
                                  "char", NULL},
                 AFTER_TYPE);
}

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static void index_file(VrCodebase *codebase, const Tables *tables, File *file)
{
    After after = AFTER_OTHER;
    for (const char *at = file->text ?: ""; *at;) {
        const char *start = at;
        unsigned hash = 0;
        while (tables->is_in_word[(guchar)*at])
            hash = hash_more(hash, *at++);
        if (at == start) {
            after = *at == '>' || *at == ']' ? AFTER_TYPE : AFTER_OTHER;
            at = skip_blanks(at + 1);
            continue;
        }
        const char *next = skip_blanks(at);
        bool gets_closure = (*next == '=' || *next == ':') && *skip_blanks(next + 1) == '{';
        if (after != AFTER_OTHER || gets_closure)
            mention(codebase, file, after == AFTER_CLASS ? hash_more(hash, '{') : hash);
        after =
            *start >= 'A' && *start <= 'Z' ? AFTER_TYPE : tables->keywords[keyword_slot(tables, hash)].after;
        at = next;
    }
}

const GPtrArray *vr_codebase_candidates(VrCodebase *codebase, const char *name)
{
    if (codebase->indexed < codebase->files->len) {
        Tables tables = {0};
        fill_tables(&tables);
        for (; codebase->indexed < codebase->files->len; codebase->indexed++)
            index_file(codebase, &tables, codebase->files->pdata[codebase->indexed]);
    }
    return g_hash_table_lookup(codebase->mentions, GUINT_TO_POINTER(hash_word(name)));
}
