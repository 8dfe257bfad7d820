/* The methods of docs/protocol.md. None knows which transport a call came by. */
#pragma once

#include "daemon/service/call.h"

/* The row of each is defined in its own file. */
/* clang-format off */
#define METHODS(X) \
    X(infer) \
    X(ping) \
    X(info) \
    X(stats) \
    X(model_list) \
    X(model_get) \
    X(model_load) \
    X(model_activate) \
    X(model_rollback) \
    X(model_shadow) \
    X(model_unload) \
    X(model_delete) \
    X(memory_open) \
    X(camera_watch)
/* clang-format on */

#define METHOD_DECLARATION(name) extern const struct method method_##name;
METHODS(METHOD_DECLARATION)
#undef METHOD_DECLARATION

/* Drives dispatch and access. It ends in NULL. */
extern const struct method *const methods[];
