#include "daemon/store/location.h"

#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

enum { PATH_HASH_BYTES = 8 };

/* A socket's path may be longer than a file's name can be, so a hash stands for its folders. */
static const char *name_for(struct pool *pool, const struct url *url, struct error *err)
{
    if (url->scheme == URL_TCP)
        return pool_printf(pool, err, "tcp-%s-%d", url->host, url->port);
    char real[PATH_MAX], hex[2 * PATH_HASH_BYTES + 1];
    const char *path = realpath(url->path, real) ? real : url->path;
    uint8_t hash[crypto_generichash_BYTES];
    /* An abstract socket's name begins with a NUL. */
    crypto_generichash(hash, sizeof hash, (const uint8_t *)path,
                       *path ? strlen(path) : URL_PATH_MAX, NULL, 0);
    return pool_printf(pool, err, "ipc-%s-%s", file_name(path),
                       sodium_bin2hex(hex, sizeof hex, hash, PATH_HASH_BYTES));
}

static bool make_private(const char *folder, struct error *err)
{
    mode_t usual = umask(S_IRWXG | S_IRWXO);
    bool made = file_make_folder(folder, err);
    umask(usual);
    return made && (chmod(folder, S_IRWXU) == 0 || errno == EROFS ||
                    fail_errno(err, errno, "cannot make %s private", folder));
}

bool store_locate(struct pool *pool, const char **store, const struct listening_socket *first,
                  struct error *err)
{
    if (*store ? strcmp(*store, "none") == 0 : first->port_was_picked) {
        *store = NULL;
        log_info("models are kept in memory only");
        return true;
    }
    if (*store)
        return true;
    const char *home = file_state_folder(pool, err),
               *name = home ? name_for(pool, &first->url, err) : NULL;
    *store = name ? pool_printf(pool, err, "%s/tidld/%s", home, name) : NULL;
    if (!*store || !make_private(*store, err))
        return fail(err, ERR_UNAVAILABLE,
                    "there is no place for the store (%s); give --store DIR, or --store none to "
                    "keep models in memory",
                    err->message);
    log_info("models are kept in %s", *store);
    return true;
}
