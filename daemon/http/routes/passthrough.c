/* /rpc/METHOD: any method, with its arguments and result as JSON, and bytes as base64. */
#include "daemon/http/json_body.h"
#include "daemon/http/routes/routes.h"

enum { COPIES_AS_BASE64 = 3 /* with room for the buffer's growth */ };

bool passthrough_read(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {"net", "param", "input/data", "inputs/data", NULL};
    const struct json_body *body = json_body_read(request, request->body, bulky, err);
    return body && call_read_arguments(&request->call, body->root);
}

bool passthrough_write(struct http_request *request, struct error *err)
{
    if (!request_reserve(request, request->call.result_bytes * COPIES_AS_BASE64,
                         "the answer as JSON", err))
        return false;
    struct encoder out = reply_encoder(request);
    call_encode(&request->call, &out);
    return true;
}
