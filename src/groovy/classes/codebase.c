/* A codebase's files, which are parsed and checked as they are needed. */
#include "classes.h"

#define SUFFIX ".groovy"

static void file_free(void *data)
{
    g_autofree File *file = data;
    g_free(file->name);
    g_free(file->file);
    if (file->source)
        vr_syntax_tree_free(file->source->tree);
}

static void script_free(void *source)
{
    vr_syntax_tree_free(((Source *)source)->tree);
}

VrCodebase *vr_codebase_new(VrCodebaseCheck check, void *data)
{
    VrCodebase *codebase = g_new(VrCodebase, 1);
    *codebase = (VrCodebase){
        .check = check,
        .data = data,
        .files = g_ptr_array_new_with_free_func(file_free),
        .scripts = g_ptr_array_new_with_free_func(script_free),
        .named = g_hash_table_new(g_str_hash, g_str_equal),
        .classes = g_hash_table_new(g_str_hash, g_str_equal),
        .defined = g_hash_table_new(g_str_hash, g_str_equal),
        .mentions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
    };
    return codebase;
}

void vr_codebase_free(VrCodebase *codebase)
{
    if (!codebase)
        return;
    vr_reach_free(codebase->reach);
    g_hash_table_unref(codebase->named);
    g_hash_table_unref(codebase->classes);
    g_hash_table_unref(codebase->defined);
    g_hash_table_unref(codebase->mentions);
    g_ptr_array_unref(codebase->scripts);
    g_ptr_array_unref(codebase->files);
    g_free(codebase);
}

void vr_codebase_add_file(VrCodebase *codebase, const char *library, const char *path, const char *text)
{
    const char *below = strchr(path, '/');
    g_return_if_fail(below && g_str_has_suffix(below, SUFFIX));
    File *file = g_new(File, 1);
    *file = (File){.name = g_strdelimit(g_strndup(below + 1, strlen(below + 1) - strlen(SUFFIX)), "/", '.'),
                   .file = g_strconcat(library, "/", path, NULL),
                   .text = text,
                   .is_global = g_str_has_prefix(path, "vars/") && !strchr(below + 1, '/')};
    file->path = file->file + strlen(library) + 1;
    g_ptr_array_add(codebase->files, file);
    if (!g_hash_table_contains(codebase->named, file->name))
        g_hash_table_insert(codebase->named, file->name, file);
}

void vr_codebase_expect_more(VrCodebase *codebase)
{
    codebase->expects_more = true;
}

bool vr_codebase_expects_more(const VrCodebase *codebase)
{
    return codebase && codebase->expects_more;
}

static void publish(VrCodebase *codebase, const Source *source)
{
    GHashTableIter iter;
    void *name, *value;
    for (g_hash_table_iter_init(&iter, source->defined); g_hash_table_iter_next(&iter, &name, &value);)
        vr_defined_add(codebase->defined, name, GPOINTER_TO_UINT(value));
    for (g_hash_table_iter_init(&iter, source->top_level); g_hash_table_iter_next(&iter, &name, &value);)
        if (!g_hash_table_contains(codebase->classes, ((VrClass *)value)->name))
            g_hash_table_insert(codebase->classes, (void *)((VrClass *)value)->name, value);
}

void vr_codebase_add_script(VrCodebase *codebase, VrSyntaxTree *tree, const char *file, const char *text,
                            size_t length)
{
    Source *source = tree->source;
    source->file = vr_source_keep(source, "%s", file);
    source->text = g_string_chunk_insert_len(tree->strings, text, (gssize)length);
    g_ptr_array_add(codebase->scripts, source);
    publish(codebase, source);
}

static VrSyntaxTree *parse(VrCodebase *codebase, const File *file, GPtrArray *diagnostics)
{
    const VrPosition start = {1, 1};
    if (!file->text) {
        vr_diagnostics_add(diagnostics, VR_SEVERITY_ERROR, start, "save it as UTF-8", "the file is not text");
        return NULL;
    }
    size_t length = strlen(file->text);
    codebase->parsed += length;
    if (codebase->parsed <= VR_CODEBASE_MAX_PARSED)
        return vr_syntax_parse(file->text, length, diagnostics);
    vr_diagnostics_add(diagnostics, VR_SEVERITY_ERROR, start, NULL,
                       "a pipeline may use at most %zu MiB of its libraries' Groovy",
                       VR_CODEBASE_MAX_PARSED >> 20);
    return NULL;
}

Source *vr_codebase_parse(VrCodebase *codebase, File *file)
{
    if (file->source)
        return file->source;
    GPtrArray *diagnostics = vr_diagnostics_new();
    VrSyntaxTree *tree = parse(codebase, file, diagnostics);
    const char *dot = strrchr(file->name, '.'), *simple_name = dot ? dot + 1 : file->name;
    Source *source = vr_source_of(tree ?: vr_syntax_parse("", 0, diagnostics), codebase, simple_name);
    g_ptr_array_unref(source->diagnostics);
    source->diagnostics = diagnostics;
    source->is_library = true;
    source->is_broken = !tree;
    source->file = file->file;
    source->text = file->text ?: "";
    file->source = source;
    file->class = g_hash_table_lookup(source->top_level, simple_name) ?: source->script;
    publish(codebase, source);
    return source;
}

/* Parses the files that may declare @word, until @table has @key with one of @flags, or with 0 at all. */
static void *search(VrCodebase *codebase, const char *word, GHashTable *table, const char *key,
                    unsigned flags)
{
    const GPtrArray *candidates = NULL;
    for (unsigned i = 0;; i++) {
        void *found = g_hash_table_lookup(table, key);
        if (flags ? GPOINTER_TO_UINT(found) & flags : found != NULL)
            return found;
        candidates = candidates ?: vr_codebase_candidates(codebase, word);
        if (!candidates || i == candidates->len)
            return NULL;
        vr_codebase_parse(codebase, candidates->pdata[i]);
    }
}

VrClass *vr_codebase_find(VrCodebase *codebase, const char *full_name)
{
    if (!codebase)
        return NULL;
    File *file = g_hash_table_lookup(codebase->named, full_name);
    if (file) {
        vr_codebase_parse(codebase, file);
        return file->class;
    }
    /* A file may have further classes beside the one that it is named for. */
    const char *dot = strrchr(full_name, '.'), *word = dot ? dot + 1 : full_name;
    if (!g_ascii_isupper(*word))
        return NULL;
    char key[MAX_CLASS_NAME + 8];
    g_snprintf(key, sizeof key, "%s{", word);
    return search(codebase, key, codebase->classes, full_name, 0);
}

VrClass *vr_codebase_find_simple(VrCodebase *codebase, const char *simple_name)
{
    g_autofree char *key = g_strconcat(simple_name, "{", NULL);
    const GPtrArray *candidates = vr_codebase_candidates(codebase, key);
    VrClass *class = NULL;
    for (unsigned i = 0; candidates && i < candidates->len; i++) {
        VrClass *each =
            g_hash_table_lookup(vr_codebase_parse(codebase, candidates->pdata[i])->top_level, simple_name);
        if (class && each)
            return NULL;
        class = class ?: each;
    }
    if (class)
        vr_class_link(class);
    return class;
}

bool vr_codebase_has_global(const VrCodebase *codebase, const char *name)
{
    const File *file = codebase ? g_hash_table_lookup(codebase->named, name) : NULL;
    return file && file->is_global;
}

bool vr_codebase_has_files(const VrCodebase *codebase)
{
    return codebase->files->len > 0;
}

VrClass *vr_codebase_global_class(VrCodebase *codebase, const char *name)
{
    VrClass *class = vr_codebase_has_global(codebase, name) ? vr_codebase_find(codebase, name) : NULL;
    if (class)
        vr_class_link(class);
    return class;
}

bool vr_source_knows(Source *source, const char *name, unsigned defined)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(source->defined, name)) & defined ||
           (source->codebase && search(source->codebase, name, source->codebase->defined, name, defined));
}

void vr_source_admit(Source *source)
{
    if (source->is_library && !source->is_checked)
        source->codebase->check(source->tree, source->text, source->diagnostics, source->codebase->data);
    vr_source_resolve(source);
}
