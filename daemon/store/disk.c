#include "daemon/store/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "base/text.h"

enum { ROOT_MAX = 800, UNREAD = -1 };

struct path {
    char text[ROOT_MAX + 2 * MODEL_NAME_MAX + 64];
};

PRINTF_LIKE(2, 3) static struct path path_in(const struct disk *disk, const char *format, ...)
{
    struct path path;
    size_t used = (size_t)snprintf(path.text, sizeof path.text, "%s/", disk->root);
    va_list args;
    va_start(args, format);
    vsnprintf(path.text + used, sizeof path.text - used, format, args);
    va_end(args);
    return path;
}

static struct path version_path(const struct disk *disk, struct version_id id, const char *suffix)
{
    return path_in(disk, "models/%s/%d%s", id.name, id.number, suffix);
}

/* For leftovers, which the next start tries again. */
static void remove_quietly(const char *path)
{
    struct error err;
    if (!file_remove_tree(path, &err))
        log_warning("%s", err.message);
}

static void set_aside(struct disk *disk, const char *path, const char *owner, const char *why)
{
    struct path target;
    int copy = 0;
    do
        target = path_in(disk, "damaged/%s-%s.%d", owner, file_name(path), ++copy);
    while (file_exists(target.text));

    struct error err;
    disk->damaged++;
    if (file_make_folder(path_in(disk, "damaged").text, &err) &&
        (rename(path, target.text) == 0 || fail_errno(&err, errno, "cannot move it")))
        log_error("%s is damaged and was set aside as %s: %s", path, target.text, why);
    else
        log_error("%s is damaged and is not used: %s (%s)", path, why, err.message);
}

/* Whether the file lies on a bad block, or fails the file system's own checks. */
static bool is_unreadable(const char *path)
{
    char block[4096];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : 1;
    while (got > 0)
        got = read(fd, block, sizeof block);
    bool unreadable = got < 0 && (errno == EIO || errno == EBADMSG || errno == EUCLEAN);
    if (fd >= 0)
        close(fd);
    return unreadable;
}

/* Makes ERR_INVALID_MODEL of a failure to read, unless a later try could succeed. Returns false. */
static bool mark_as_damaged(const char *path, struct error *err)
{
    if (err->code != ERR_UNAVAILABLE || is_unreadable(path))
        err->code = ERR_INVALID_MODEL;
    return false;
}

/* The store's own files have the form of a config file. */
static bool read_fields(struct pool *pool, const char *path, const struct option_spec *specs,
                        void *values, struct error *err)
{
    return options_read_file(pool, (struct option_set[]){{specs, values}, {0}}, path, err) ||
           mark_as_damaged(path, err);
}

PRINTF_LIKE(3, 4)
static bool write_fields(const char *path, struct error *err, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    bool ok = buffer_check(&text, err) && file_write_durably(path, buffer_bytes(&text), err);
    buffer_free(&text);
    return ok;
}

/* Reads integers that all start as UNREAD. If one stays so, the file is set aside. */
static bool read_numbers(struct disk *disk, const char *path, const char *owner,
                         const struct option_spec *specs, void *values, bool *found,
                         struct error *err)
{
    *found = false;
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return true;
    struct pool pool = {0};
    *found = read_fields(&pool, path, specs, values, err);
    pool_free(&pool);
    for (const struct option_spec *spec = specs; *found && spec->name; spec++)
        if (*(const int *)(const void *)((const char *)values + spec->offset) == UNREAD)
            *found = fail(err, ERR_INVALID_MODEL, "it does not give \"%s\"", spec->name);
    if (!*found && err->code == ERR_INVALID_MODEL)
        set_aside(disk, path, owner, err->message);
    return *found || err->code == ERR_INVALID_MODEL;
}

static bool check_format(struct disk *disk, struct error *err)
{
    static const struct option_spec specs[] = {{"format", OPTION_INT, 0, .min = 1, .max = INT_MAX},
                                               {0}};
    struct path path = path_in(disk, "format");
    int format = UNREAD;
    bool found;
    if (!read_numbers(disk, path.text, "store", specs, &format, &found, err))
        return false;
    if (found && format != DISK_FORMAT)
        return fail(err, ERR_UNSUPPORTED,
                    "the store %s has format %d, and this release reads format %d; run a later "
                    "tidld or give another --store",
                    disk->root, format, DISK_FORMAT);
    return file_make_folder(path_in(disk, "models").text, err) &&
           (found || (write_fields(path.text, err, "format = %d\n", DISK_FORMAT) &&
                      file_sync_folder(path_in(disk, "..").text, err)));
}

static bool count_damaged(struct disk *disk, struct error *err)
{
    struct path folder = path_in(disk, "damaged");
    struct pool pool = {0};
    struct file_list list = {0};
    bool ok = !file_is_folder(folder.text) || file_list_folder(&pool, folder.text, &list, err);
    disk->damaged = (int)list.count;
    pool_free(&pool);
    return ok;
}

static bool take_lock(struct disk *disk, struct error *err)
{
    if (flock(disk->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fail_errno(err, errno, "cannot lock the store %s", disk->root);
    return fail(err, ERR_UNAVAILABLE,
                "the store %s is in use by another tidld; stop that one or give another --store",
                disk->root);
}

bool disk_open(struct disk *disk, const char *root, struct error *err)
{
    *disk = (struct disk){root, -1};
    if (strlen(root) > ROOT_MAX)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the store's path is longer than %d bytes; choose a shorter one", ROOT_MAX);
    if (!file_make_folder(root, err))
        return false;
    /* Locking the folder itself works on a read-only disk too, and ends with the process. */
    disk->lock = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (disk->lock < 0)
        return fail_errno(err, errno, "cannot open the store %s", root);
    if (take_lock(disk, err) && count_damaged(disk, err) && check_format(disk, err))
        return true;
    disk_close(disk);
    return false;
}

void disk_close(struct disk *disk)
{
    close(disk->lock);
    disk->lock = -1;
}

static void remove_temporaries(const struct disk *disk, const char *name)
{
    DIR *folder = opendir(path_in(disk, "models/%s", name).text);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] == '.' && file_has_extension(entry->d_name, ".tmp"))
            remove_quietly(path_in(disk, "models/%s/%s", name, entry->d_name).text);
    closedir(folder);
}

/* The number in a name that is a number and then `suffix`, or 0. */
static int number_of(const char *path, const char *suffix)
{
    const char *name = file_name(path);
    char *end;
    long number = name[0] >= '1' && name[0] <= '9' ? strtol(name, &end, 10) : 0;
    return number > 0 && number < INT_MAX && strcmp(end, suffix) == 0 ? (int)number : 0;
}

static bool scan_model(struct disk *disk, struct pool *pool, const char *folder,
                       struct disk_model *model, struct error *err)
{
    struct file_list list;
    model->name = file_name(folder);
    remove_temporaries(disk, model->name);
    if (!file_list_folder(pool, folder, &list, err))
        return false;
    model->numbers = POOL_NEW(pool, int, list.count, err);
    if (!model->numbers)
        return false;
    for (size_t i = 0; i < list.count; i++) {
        struct version_id id = {model->name, number_of(list.paths[i], "")};
        int gone = number_of(list.paths[i], ".gone");
        model->last = MAX(model->last, MAX(id.number, gone));
        if (id.number && file_exists(version_path(disk, id, ".gone").text))
            remove_quietly(list.paths[i]);
        else if (id.number)
            model->numbers[model->count++] = id.number;
    }
    for (size_t i = 0; i < list.count; i++) {
        struct version_id id = {model->name, number_of(list.paths[i], ".gone")};
        if (id.number && id.number < model->last && !file_exists(version_path(disk, id, "").text))
            remove_quietly(list.paths[i]);
    }
    return true;
}

bool disk_scan(struct disk *disk, struct pool *pool, struct disk_model **models, size_t *count,
               struct error *err)
{
    struct file_list list;
    if (!file_list_folder(pool, path_in(disk, "models").text, &list, err))
        return false;
    *count = 0;
    *models = POOL_NEW(pool, struct disk_model, list.count, err);
    for (size_t i = 0; *models && i < list.count; i++) {
        if (!file_is_folder(list.paths[i]) || !model_name_check(file_name(list.paths[i]), err))
            log_warning("%s is no model's folder, and is ignored", list.paths[i]);
        else if (!scan_model(disk, pool, list.paths[i], &(*models)[(*count)++], err))
            return false;
    }
    return *models;
}

/* These lines of a state are comments to the first release, which can thus still open the store. */
#define SHADOW_LINE "#shadow "
#define CHANGE_LINE "#change "

static bool read_later_lines(const char *path, struct disk_state *state, struct error *err)
{
    struct pool pool = {0};
    char *text = text_read_file(&pool, path, err), *line, *rest;
    for (struct text_lines lines = {text}; text && (line = text_next_line(&lines));) {
        if (strncmp(line, SHADOW_LINE, strlen(SHADOW_LINE)) == 0) {
            state->shadow_share = strtod(line + strlen(SHADOW_LINE), &rest);
            state->shadow = number_of(text_trim(rest), "");
        } else if (strncmp(line, CHANGE_LINE, strlen(CHANGE_LINE)) == 0) {
            uint64_t id = strtoull(line + strlen(CHANGE_LINE), &rest, 16);
            change_log_add(&state->changes,
                           (struct logged_change){id, number_of(text_trim(rest), "")});
        }
    }
    pool_free(&pool);
    return text;
}

bool disk_read_state(struct disk *disk, const char *name, struct disk_state *state,
                     struct error *err)
{
    static const struct option_spec specs[] = {
        {"active", OPTION_INT, offsetof(struct disk_state, active), .max = INT_MAX},
        {"previous", OPTION_INT, offsetof(struct disk_state, previous), .max = INT_MAX},
        {0},
    };
    *state = (struct disk_state){UNREAD, UNREAD};
    struct path path = path_in(disk, "models/%s/state", name);
    bool found;
    bool ok = read_numbers(disk, path.text, name, specs, state, &found, err);
    if (!found)
        *state = (struct disk_state){0};
    return ok && (!found || read_later_lines(path.text, state, err));
}

bool disk_write_state(struct disk *disk, const char *name, const struct disk_state *state,
                      struct error *err)
{
    struct buffer more = {0};
    if (state->shadow)
        buffer_printf(&more, SHADOW_LINE "%.9g %d\n", state->shadow_share, state->shadow);
    for (int i = 0; i < state->changes.count; i++)
        buffer_printf(&more, CHANGE_LINE "%016" PRIx64 " %d\n", state->changes.items[i].id,
                      state->changes.items[i].loaded);
    bool ok =
        buffer_check(&more, err) && write_fields(path_in(disk, "models/%s/state", name).text, err,
                                                 "active = %d\nprevious = %d\n%s", state->active,
                                                 state->previous, buffer_text(&more));
    buffer_free(&more);
    return ok;
}

int disk_active_number(struct disk *disk, const char *name)
{
    struct disk_state state;
    struct error err;
    return disk_read_state(disk, name, &state, &err) ? state.active : UNREAD;
}

struct record_fields {
    const char *range, *groups, *digest, *identity;
    size_t bytes;
};

static bool read_record(struct disk *disk, struct pool *pool, struct version_id id,
                        struct record_fields *fields, struct error *err)
{
    static const struct option_spec specs[] = {
        {"range", OPTION_TEXT, offsetof(struct record_fields, range)},
        {"groups", OPTION_TEXT, offsetof(struct record_fields, groups)},
        {"bytes", OPTION_SIZE, offsetof(struct record_fields, bytes), .max = INT_MAX},
        {"digest", OPTION_TEXT, offsetof(struct record_fields, digest)},
        {"identity", OPTION_TEXT, offsetof(struct record_fields, identity)},
        {0},
    };
    *fields = (struct record_fields){0};
    if (!read_fields(pool, version_path(disk, id, "/record").text, specs, fields, err))
        return false;
    if (fields->range && fields->groups && fields->digest && fields->identity &&
        strlen(fields->digest) == 2 * (size_t)DIGEST_BYTES &&
        strlen(fields->identity) == 2 * (size_t)DIGEST_BYTES)
        return true;
    return fail(err, ERR_INVALID_MODEL, "its record is incomplete");
}

bool disk_read_record(struct disk *disk, struct version_id id, struct disk_record *record,
                      struct error *err)
{
    struct pool pool = {0};
    struct record_fields fields;
    bool ok = read_record(disk, &pool, id, &fields, err);
    if (ok) {
        memcpy(record->fingerprint.digest, fields.digest, sizeof record->fingerprint.digest);
        memcpy(record->fingerprint.identity, fields.identity, sizeof record->fingerprint.identity);
        record->bytes = fields.bytes;
    }
    pool_free(&pool);
    return ok;
}

static bool read_part(struct pool *pool, const char *path, struct bytes *part, struct error *err)
{
    return file_read(pool, path, part, err) || mark_as_damaged(path, err);
}

bool disk_read_version(struct disk *disk, struct pool *pool, struct version_id id,
                       struct content *content, struct error *err)
{
    struct record_fields fields;
    if (!read_record(disk, pool, id, &fields, err) ||
        !read_part(pool, version_path(disk, id, "/net.bin").text, &content->files.net, err) ||
        !read_part(pool, version_path(disk, id, "/param.bin").text, &content->files.param, err) ||
        !read_part(pool, version_path(disk, id, "/model.json").text, &content->meta, err))
        return false;
    content->range = content_range_named(fields.range);
    if (content->range == CONTENT_AUTO || content->range == CONTENT_RANGE_COUNT)
        return fail(err, ERR_INVALID_MODEL, "its record names no range mode");
    content->groups = fields.groups;
    struct fingerprint print = content_fingerprint(content);
    if (strcmp(print.digest, fields.digest) != 0 || strcmp(print.identity, fields.identity) != 0)
        return fail(err, ERR_INVALID_MODEL, "its files do not match the digest in its record");
    return true;
}

static bool fill_folder(const struct disk *disk, const char *folder, const struct content *content,
                        const struct fingerprint *print, struct error *err)
{
    return file_make_folder(path_in(disk, "%s", folder).text, err) &&
           file_write_durably(path_in(disk, "%s/net.bin", folder).text, content->files.net, err) &&
           file_write_durably(path_in(disk, "%s/param.bin", folder).text, content->files.param,
                              err) &&
           file_write_durably(path_in(disk, "%s/model.json", folder).text, content->meta, err) &&
           write_fields(path_in(disk, "%s/record", folder).text, err,
                        "range = %s\ngroups = %s\nbytes = %zu\ndigest = %s\nidentity = %s\n",
                        content_range_name(content->range), content->groups, content_bytes(content),
                        print->digest, print->identity);
}

bool disk_write_version(struct disk *disk, struct version_id id, const struct content *content,
                        const struct fingerprint *print, struct error *err)
{
    struct path draft = path_in(disk, "models/%s/.draft.tmp", id.name);
    struct path final = version_path(disk, id, "");
    bool ok = fill_folder(disk, draft.text + strlen(disk->root) + 1, content, print, err) &&
              file_sync_folder(path_in(disk, "models").text, err);
    if (ok && file_exists(final.text))
        set_aside(disk, final.text, id.name, "a good copy takes its place");
    if (ok && rename(draft.text, final.text) == 0)
        return file_sync_folder(path_in(disk, "models/%s", id.name).text, err);
    if (ok)
        error_set_errno(err, errno, "cannot create %s", final.text);
    remove_quietly(draft.text);
    return false;
}

int disk_unused_number(const struct disk *disk, struct version_id first)
{
    while (first.number < INT_MAX && file_exists(version_path(disk, first, "").text))
        first.number++;
    return first.number;
}

void disk_withdraw_version(struct disk *disk, struct version_id id)
{
    struct path draft = path_in(disk, "models/%s/.draft.tmp", id.name);
    struct path final = version_path(disk, id, "");
    remove_quietly(rename(final.text, draft.text) == 0 ? draft.text : final.text);
}

/* The mark is empty, so that a full disk can still be made room on. */
static bool mark_gone(struct disk *disk, struct version_id id, struct error *err)
{
    struct path mark = version_path(disk, id, ".gone");
    if (file_write_durably(mark.text, (struct bytes){0}, err))
        return true;
    unlink(mark.text);
    return false;
}

bool disk_keep_version(struct disk *disk, struct version_id id, struct error *err)
{
    struct path mark = version_path(disk, id, ".gone");
    if (!file_exists(mark.text))
        return true;
    if (unlink(mark.text) != 0)
        return fail_errno(err, errno, "cannot remove %s", mark.text);
    return file_sync_folder(path_in(disk, "models/%s", id.name).text, err);
}

bool disk_delete_version(struct disk *disk, struct version_id id, struct error *err)
{
    if (!mark_gone(disk, id, err))
        return false;
    remove_quietly(version_path(disk, id, "").text);
    return true;
}

void disk_retire_version(struct disk *disk, struct version_id id, const struct error *why)
{
    struct error err;
    struct path folder = version_path(disk, id, "");
    if (mark_gone(disk, id, &err)) {
        set_aside(disk, folder.text, id.name, why->message);
    } else {
        disk->damaged++;
        log_error("%s is damaged and is not used: %s (%s)", folder.text, why->message, err.message);
    }
}
