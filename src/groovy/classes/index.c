/* Finds the files that may declare a name, in one pass over their text, which is many times quicker than
 * parsing them. It knows nothing of strings or comments, so it may name too many.
 *
 * A member is a word that follows a type or a modifier, or that is given a closure. A class is a word that
 * follows "class" or its like, and is filed with a "{" after it. Only a hash of each is kept. */
#include "classes.h"
#include "groovy/syntax/lexer.h"

#define CLASS_WORDS "class enum interface trait "
#define MEMBER_WORDS "def void static final public private protected boolean int long double float char "

typedef enum {
    AFTER_OTHER,
    AFTER_TYPE,
    AFTER_CLASS,
} After;

static bool is_word_byte(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || c & 0x80;
}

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

static After after_word(const char *start, size_t length)
{
    char word[16];
    if (g_ascii_isupper(*start))
        return AFTER_TYPE;
    if (length < 3 || length > strlen("protected") || !strchr("bcdefilpstv", *start))
        return AFTER_OTHER;
    memcpy(word, start, length);
    word[length] = '\0';
    return word_in(word, MEMBER_WORDS) ? AFTER_TYPE : word_in(word, CLASS_WORDS) ? AFTER_CLASS : AFTER_OTHER;
}

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static void index_file(VrCodebase *codebase, File *file)
{
    After after = AFTER_OTHER;
    for (const char *at = file->text ?: ""; *at;) {
        const char *start = at;
        unsigned hash = 0;
        while (is_word_byte(*at))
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
        after = is_word_byte(*next) ? after_word(start, at - start) : AFTER_OTHER;
        at = next;
    }
}

const GPtrArray *vr_codebase_candidates(VrCodebase *codebase, const char *name)
{
    for (; codebase->indexed < codebase->files->len; codebase->indexed++)
        index_file(codebase, codebase->files->pdata[codebase->indexed]);
    unsigned hash = 0;
    for (; *name; name++)
        hash = hash_more(hash, *name);
    return g_hash_table_lookup(codebase->mentions, GUINT_TO_POINTER(hash));
}
