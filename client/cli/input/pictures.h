/* FILE_OR_DIR operands. */
#pragma once

#include "base/options.h"

/* Whether a file's name or first bytes mark it as a picture, even of a kind that we cannot read. */
bool pictures_is_picture(const char *path);

/*
 * Replaces each folder by its pictures and .y files, in natural order, followed by those of its
 * subfolders. A folder without any is an error. Other operands stay, whether or not they exist.
 */
bool pictures_expand(struct pool *pool, struct text_list operands, struct text_list *paths,
                     struct error *err);
