/* The methods of docs/protocol.md. None knows which transport a call came by. */
#pragma once

#include "daemon/service/call.h"

/* Drives dispatch and access. It ends with a zeroed row. */
extern const struct method methods[];

/* The rows' `start` functions. */
void method_ping(struct call *call);
void method_info(struct call *call);
void method_model_load(struct call *call);
void method_model_get(struct call *call);
void method_model_list(struct call *call);
void method_model_activate(struct call *call);
void method_model_rollback(struct call *call);
void method_model_unload(struct call *call);
void method_model_delete(struct call *call);
void method_infer(struct call *call);
void method_stats(struct call *call);
