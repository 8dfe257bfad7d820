/* The arguments of model.load. */
#pragma once

#include "daemon/store/content.h"
#include "proto/reader.h"

/*
 * Spells `meta` and `groups` in one way, so that equal requests give equal content. The files stay
 * in the arguments. A large `meta` takes a while, so this is not for the loop.
 */
bool content_from_arguments(struct pool *pool, const msgpack_object *arguments,
                            struct content *content, struct error *err);
