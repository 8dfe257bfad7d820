#include "client/import/import.h"

#include "base/buffer.h"

bool import_warn(struct import *import, struct error *err, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    const char *line =
        buffer_check(&text, err) ? pool_copy(&import->pool, text.data, text.size, err) : NULL;
    buffer_free(&text);
    return line && text_list_add(&import->pool, &import->warnings, line, err);
}
