/* The tokens file: a line of `ROLE TOKEN` for each. No error or log line ever holds a token. */
#pragma once

#include "base/pool.h"

/* Each may do all that those before it may. */
enum role { ROLE_NONE, ROLE_INFER, ROLE_ADMIN };

const char *role_name(enum role role);

/* Only hashes are kept. A zeroed table is empty. */
struct tokens {
    struct pool pool;
    struct token *items;
    size_t count;
};

/* Each replaces the table, or fails and leaves it as it was. */
bool tokens_parse(struct tokens *tokens, struct bytes content, struct error *err);
bool tokens_read_file(struct tokens *tokens, const char *path, struct error *err);

/* ROLE_NONE for an unknown token. The time taken tells nothing about the tokens in the table. */
enum role tokens_role(const struct tokens *tokens, struct bytes token);

void tokens_free(struct tokens *tokens);
