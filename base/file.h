/* Whole files and folders. Every error names the path. */
#pragma once

#include "base/pool.h"

/* Reads a file, or a pipe to its end, into the pool. A NUL follows the bytes. */
bool file_read(struct pool *pool, const char *path, struct bytes *content, struct error *err);

/* Reads up to `capacity` bytes from a regular file's start. Empty if it cannot. */
struct bytes file_read_start(const char *path, uint8_t *room, size_t capacity);

/*
 * Writes beside the file and renames, so that a failure leaves what was there. A device or a pipe,
 * such as /dev/stdout, is written directly.
 */
bool file_write(const char *path, struct bytes content, struct error *err);

/* As file_write, and the file and its name are on the disk when it returns. */
bool file_write_durably(const char *path, struct bytes content, struct error *err);

/* Puts a folder's list of names on the disk. */
bool file_sync_folder(const char *path, struct error *err);

bool file_exists(const char *path);
bool file_is_folder(const char *path);

/* Creates a folder and its parents, where missing. */
bool file_make_folder(const char *path, struct error *err);

/* Removes a file, or a folder with all in it. It is no error if there is none. */
bool file_remove_tree(const char *path, struct error *err);

struct file_list {
    const char **paths; /* folder/name */
    size_t count;
};

/* A folder's entries without hidden and system files, with frame2 before frame10. */
bool file_list_folder(struct pool *pool, const char *folder, struct file_list *list,
                      struct error *err);

/* The part after the last slash. */
const char *file_name(const char *path);

/* The part before the last slash, or ".". */
char *file_parent(struct pool *pool, const char *path, struct error *err);

/* Whether the name ends in `extension`, such as ".png", in any letter case. */
bool file_has_extension(const char *path, const char *extension);

/* The user's folder for what programs remember: $XDG_STATE_HOME, or else ~/.local/state. */
const char *file_state_folder(struct pool *pool, struct error *err);
