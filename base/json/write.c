/* jansson 2.14 overlooks a failure to write a key. A buffer remembers it. */
#include "base/json/text.h"

static int append_piece(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

void json_text_append(struct buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append_piece, out, flags) != 0)
        out->failed = true;
}
