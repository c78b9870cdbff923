/* groovy_support.h: runs scripts for the tests of Groovy. */
#pragma once

#include "support.h"
#include "varroa/base/text.h"
#include "varroa/groovy/check.h"
#include "varroa/groovy/fiber.h"
#include "varroa/groovy/interpreter.h"

/* It has one function, pause(x), which suspends and then gives x; and one variable, ANSWER. */
extern const VrGroovyHost groovy_host;

/* Both give NULL for a script that is refused. */
VrSyntaxTree *checked(const char *source, GPtrArray *diagnostics);
VrScript *script_of(VrGroovy *groovy, const char *source);
VrValue run_script(VrGroovy *groovy, void *script);
/* The script's value, "refused", or "throws" and a class. */
char *outcome_of(const char *source, bool with_message);

void expect_table(const char *name, unsigned at_least); /* a file of tests/groovy */
void expect_outcome(const char *source, const char *part);
void expect_uncaught(const char *source, const char *part); /* even inside what would catch anything else */
