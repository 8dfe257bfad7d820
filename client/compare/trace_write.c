#include <string.h>

#include "base/buffer.h"
#include "base/file.h"
#include "client/compare/trace_folder.h"

static void format_info(const struct tensor *tensor, struct buffer *out)
{
    buffer_printf(out, "dataQ: %d\nminValue: %d\nmaxValue: %d\ndtype: %s\nchannels: %d\n",
                  (int)tensor->q, (int)tensor->min, (int)tensor->max, dtype_name(tensor->dtype),
                  (int)tensor->shape.c);
}

const char *trace_npy_type(enum dtype dtype)
{
    static const char *const types[] = {
        [DTYPE_U8] = "|u1", [DTYPE_S8] = "|i1", [DTYPE_F32] = "<f4"};
    return types[dtype];
}

static void format_npy(const struct tensor *tensor, const uint8_t *data, struct buffer *out)
{
    enum { PREAMBLE = 10 }; /* the signature, version 1.0, and the length of the rest */
    static const uint8_t preamble[PREAMBLE] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, TRACE_NPY_HEADER - PREAMBLE};
    buffer_append(out, preamble, sizeof preamble);
    buffer_printf(out, "{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d, %d), }",
                  trace_npy_type(tensor->dtype), SHAPE_ARGS(tensor->shape));
    buffer_printf(out, "%*s\n", (int)(TRACE_NPY_HEADER - 1 - out->size), "");
    buffer_append(out, data, tensor_bytes(tensor));
}

static bool write_dump(const char *folder, const struct tensor *tensor, const char *extension,
                       struct bytes content, struct error *err)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/trace_dump_%d_%dx%d.%s", folder, (int)tensor->id, (int)tensor->shape.w,
                  (int)tensor->shape.h, extension);
    bool ok = buffer_check(&path, err) && file_write(buffer_text(&path), content, err);
    buffer_free(&path);
    return ok;
}

bool trace_folder_write(const char *folder, const struct tensor *tensor, const uint8_t *data,
                        struct error *err)
{
    struct buffer info = {0}, npy = {0};
    format_info(tensor, &info);
    format_npy(tensor, data, &npy);
    bool ok = buffer_check(&info, err) && buffer_check(&npy, err) &&
              file_make_folder(folder, err) &&
              write_dump(folder, tensor, "bin", (struct bytes){data, tensor_bytes(tensor)}, err) &&
              write_dump(folder, tensor, "info", buffer_bytes(&info), err) &&
              write_dump(folder, tensor, "npy", buffer_bytes(&npy), err);
    buffer_free(&info);
    buffer_free(&npy);
    return ok;
}
