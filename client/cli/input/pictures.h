/* FILE_OR_DIR operands. */
#pragma once

#include "base/options.h"

/*
 * Replaces each folder by the pictures in it, in natural order, or if it has none by those in its
 * subfolders. A folder without any is an error. Other operands stay, whether or not they exist.
 */
bool pictures_expand(struct pool *pool, struct text_list operands, struct text_list *paths,
                     struct error *err);
