/* Calls every row of every table with samples of each class. What the sanitizers find is the point. */
#include "groovy/methods.h"
#include "groovy_support.h"

#ifndef ROUNDS
#define ROUNDS 1
#endif

typedef struct {
    const char *source;
    GRand *random;
    unsigned calls, answers;
} Trial;

static VrValue any_of(VrGroovy *groovy, Trial *trial, VrValue samples)
{
    return vr_list_at(groovy, samples, g_rand_int_range(trial->random, 0, (int)vr_list_size(samples)));
}

/* Draws arguments until they fit. */
static void try_row(VrGroovy *groovy, Trial *trial, VrValue samples, VrValue receiver, const Method *row)
{
    VrValue arguments[4], result = VR_MISSING;
    for (int draw = 0; draw < 300 && is_missing(result) && row->parameters; draw++) {
        size_t count = g_rand_int_range(trial->random, 0, G_N_ELEMENTS(arguments) + 1);
        if (!vr_method_takes(row, count))
            continue;
        for (size_t i = 0; i < count; i++)
            arguments[i] = any_of(groovy, trial, samples);
        result = vr_method_try(groovy, (Method[]){*row, {NULL}}, receiver,
                               &(VrInvocation){row->name, arguments, count});
    }
    trial->calls++;
    trial->answers += !is_missing(result);
    if (!is_missing(result) && !vr_thrown(result)) {
        Text text = vr_text_of(groovy, result);
        g_autofree char *valid = g_utf8_make_valid(text.bytes, (gssize)text.length);
        cr_assert(strlen(text.bytes) < text.length || vr_str_equal(valid, text.bytes), "%s gave broken text",
                  row->name);
    }
    groovy->thread.deferred = VR_NULL;
    groovy->halts = 0;
    vr_groovy_reprieve(groovy);
    groovy->steps = VR_GROOVY_MAX_STEPS - 20000; /* so that a long one ends soon */
}

static VrValue try_all(VrGroovy *groovy, void *data)
{
    Trial *trial = data;
    VrValue samples = vr_script_run(groovy, script_of(groovy, trial->source));
    cr_assert(!vr_thrown(samples), "%s", vr_exception_message(samples));
    for (size_t i = 0; i < vr_list_size(samples); i++) {
        VrValue sample = vr_list_at(groovy, samples, i),
                class = vr_class_row(sample) ? sample : vr_class_of(sample);
        for (const MethodTable *table = vr_method_tables; table->rows; table++)
            for (const Method *row = table->rows; vr_table_applies(table, sample) && row->name; row++)
                try_row(groovy, trial, samples, sample, row);
        for (const Method *row = vr_class_row(class) ? vr_class_statics(class) : NULL; row && row->name;
             row++)
            try_row(groovy, trial, samples, class, row);
    }
    return VR_NULL;
}

Test(groovy_methods, no_argument_crashes_one)
{
    g_autofree char *source = NULL;
    cr_assert(g_file_get_contents(VR_TESTS_DIRECTORY "/groovy/samples.groovy", &source, NULL, NULL));
    for (int seed = 0; seed < ROUNDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(VrGroovy) groovy = vr_groovy_new(&groovy_host, NULL);
        Trial trial = {source, random};
        vr_fiber_resume(vr_fiber_new(groovy, try_all, &trial));
        cr_assert_gt(trial.answers, trial.calls / 2);
    }
}
