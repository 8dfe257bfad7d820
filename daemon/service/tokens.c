#include "daemon/service/tokens.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"

enum { TOKEN_MIN = 8, TOKEN_MAX = 1024 };

struct token {
    uint8_t hash[crypto_generichash_BYTES];
    enum role role;
    int line;
};

const char *role_name(enum role role)
{
    return role == ROLE_ADMIN ? "admin" : role == ROLE_INFER ? "infer" : "none";
}

static struct token hash_of(struct bytes text)
{
    struct token token = {0};
    crypto_generichash(token.hash, sizeof token.hash, text.data, text.size, NULL, 0);
    return token;
}

/* Cuts the first word off a trimmed line. */
static char *take_word(char **line)
{
    char *word = *line, *end = word + strcspn(word, BLANKS);
    *line = *end ? text_trim(end + 1) : end;
    *end = '\0';
    return word;
}

static bool parse_line(char *line, struct token *token, struct error *err)
{
    for (char *space = line; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    const char *role = take_word(&line);
    const char *text = take_word(&line);
    size_t length = strlen(text);
    bool admin = strcasecmp(role, "admin") == 0;
    if (!admin && strcasecmp(role, "infer") != 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "it does not begin with a role; write \"infer TOKEN\" or \"admin TOKEN\"");
    if (length == 0 || text[0] == '#')
        return fail(err, ERR_INVALID_ARGUMENT,
                    "no token follows the role; give one that does not begin with '#'");
    if (length > TOKEN_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "the token has %zu bytes, and may have %d", length,
                    TOKEN_MAX);
    if (line[0] != '\0' && line[0] != '#')
        return fail(err, ERR_INVALID_ARGUMENT,
                    "more words follow the token; a token has no blanks, and a comment begins "
                    "with '#'");
    if (length < TOKEN_MIN)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the token has fewer than %d bytes, and could be guessed; make one with "
                    "`openssl rand -hex 16`",
                    TOKEN_MIN);
    *token = hash_of((struct bytes){(const uint8_t *)text, length});
    token->role = admin ? ROLE_ADMIN : ROLE_INFER;
    return true;
}

static int compare_tokens(const void *left, const void *right)
{
    const struct token *a = left, *b = right;
    int order = memcmp(a->hash, b->hash, sizeof a->hash);
    return order ? order : a->line - b->line;
}

static bool check_one_role_each(struct tokens *tokens, struct error *err)
{
    qsort(tokens->items, tokens->count, sizeof *tokens->items, compare_tokens);
    for (size_t i = 1; i < tokens->count; i++) {
        const struct token *earlier = &tokens->items[i - 1], *token = &tokens->items[i];
        if (earlier->role != token->role &&
            memcmp(earlier->hash, token->hash, sizeof token->hash) == 0)
            return fail(
                err, ERR_INVALID_ARGUMENT,
                "line %d: its token has the role %s on line %d; give each role a token of its own",
                token->line, role_name(earlier->role), earlier->line);
    }
    return true;
}

static bool parse_lines(struct tokens *tokens, char *text, struct error *err)
{
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    tokens->items = POOL_NEW(&tokens->pool, struct token, most, err);
    if (!tokens->items)
        return false;
    char *line;
    for (struct text_lines lines = {text}; (line = text_next_line(&lines));) {
        if (!line[0] || line[0] == '#')
            continue;
        struct token *token = &tokens->items[tokens->count++];
        if (!parse_line(line, token, err))
            return fail_within(err, "line %d", lines.number);
        token->line = lines.number;
    }
    return check_one_role_each(tokens, err);
}

bool tokens_parse(struct tokens *tokens, struct bytes content, struct error *err)
{
    struct pool scratch = {0};
    struct tokens parsed = {0};
    char *text = text_decode(&scratch, content, err);
    size_t size = text ? strlen(text) : 0;
    bool ok = text && parse_lines(&parsed, text, err);
    if (text)
        sodium_memzero(text, size);
    pool_free(&scratch);
    tokens_free(ok ? tokens : &parsed);
    if (ok)
        *tokens = parsed;
    return ok;
}

bool tokens_read_file(struct tokens *tokens, const char *path, struct error *err)
{
    struct pool scratch = {0};
    struct bytes content = {0};
    bool ok = file_read(&scratch, path, &content, err) &&
              (tokens_parse(tokens, content, err) || fail_within(err, "%s", path));
    if (content.size)
        sodium_memzero((void *)content.data, content.size);
    pool_free(&scratch);

    struct stat status;
    if (ok && stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warning("every user of this machine can read %s; run chmod o-r on it", path);
    if (ok && tokens->count == 0)
        log_warning("%s holds no token, so every call is refused", path);
    return ok;
}

enum role tokens_role(const struct tokens *tokens, struct bytes token)
{
    if (token.size == 0 || token.size > TOKEN_MAX)
        return ROLE_NONE;
    struct token given = hash_of(token);
    unsigned roles = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        /* sodium_memcmp gives 0 or -1. */
        unsigned differs =
            (unsigned)sodium_memcmp(given.hash, tokens->items[i].hash, sizeof given.hash);
        roles |= ~differs & tokens->items[i].role;
    }
    return (enum role)roles;
}

void tokens_free(struct tokens *tokens)
{
    pool_free(&tokens->pool);
    *tokens = (struct tokens){0};
}
