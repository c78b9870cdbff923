#pragma once

#include "auth.h"
#include "operator/core/core.h"

struct VrAuth {
    json_t *tokens; /* records, by the hash of their token */
    char *reset_path;
    void (*on_logins_exposed)(VrOperator *op);
    char *token_fault;  /* given_tokens.c */
    json_t *sessions;   /* and links, by the hash of their secret */
    json_t *suspension; /* NULL unless a restore is still to be confirmed */
};
