#include "daemon/methods/methods.h"

const struct method methods[] = {
    {"infer", ROLE_INFER, "model input version deadline_ms trace latest core token", method_infer},
    {"ping", ROLE_NONE, "token", method_ping},
    {"info", ROLE_INFER, "token", method_info},
    {"stats", ROLE_INFER, "model version reset timeline token", method_stats},
    {"model.list", ROLE_INFER, "token", method_model_list},
    {"model.get", ROLE_INFER, "name version token", method_model_get},
    {"model.load", ROLE_ADMIN, "name net param meta range groups activate token",
     method_model_load},
    {"model.activate", ROLE_ADMIN, "name version token", method_model_activate},
    {"model.rollback", ROLE_ADMIN, "name from token", method_model_rollback},
    {"model.unload", ROLE_ADMIN, "name token", method_model_unload},
    {"model.delete", ROLE_ADMIN, "name version token", method_model_delete},
    {0},
};

_Static_assert(COUNT_OF(methods) <= SERVICE_MAX_METHODS + 1, "each method has its counters");
