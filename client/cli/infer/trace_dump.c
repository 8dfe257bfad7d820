#include "client/cli/infer/trace_dump.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/file.h"

enum { NPY_PREFIX_BYTES = 10, NPY_HEADER_BYTES = 128 /* the prefix included; a multiple of 64 */ };

static void append_npy(struct buffer *out, const struct tidld_tensor *tensor)
{
    static const char *const types[] = {
        [TIDLD_U8] = "|u1", [TIDLD_S8] = "|i1", [TIDLD_F32] = "<f4"};
    uint8_t prefix[NPY_PREFIX_BYTES] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0};
    store_le16(prefix + 8, NPY_HEADER_BYTES - NPY_PREFIX_BYTES);
    buffer_append(out, prefix, sizeof prefix);
    buffer_printf(out, "{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d, %d)}",
                  types[tensor->dtype], tensor->channels, tensor->height, tensor->width);
    buffer_printf(out, "%*s\n", NPY_HEADER_BYTES - 1 - (int)out->size, "");
    buffer_append(out, tensor->data, tensor->size);
}

static bool write_one(struct pool *pool, const char *stem, const char *extension,
                      struct bytes content, struct error *err)
{
    const char *path = pool_printf(pool, err, "%s%s", stem, extension);
    return path && file_write(path, content, err);
}

bool trace_dump_write(struct pool *scratch, const char *folder, const struct tidld_tensor *tensor,
                      struct error *err)
{
    if (tensor->id < 0)
        return fail(err, ERR_UNSUPPORTED, "the daemon gives no dataId to name the dumps by");
    const char *stem = pool_printf(scratch, err, "%s/trace_dump_%d_%dx%d", folder, tensor->id,
                                   tensor->width, tensor->height);
    struct buffer info = {0}, npy = {0};
    /* TI adds the accumulators' minValue and maxValue, which a result does not carry. */
    buffer_printf(&info, "dataQ: %" PRId32 "\n", tensor->q);
    append_npy(&npy, tensor);
    bool ok = stem && buffer_check(&info, err) && buffer_check(&npy, err) &&
              write_one(scratch, stem, ".bin", (struct bytes){tensor->data, tensor->size}, err) &&
              write_one(scratch, stem, ".info", buffer_bytes(&info), err) &&
              write_one(scratch, stem, ".npy", buffer_bytes(&npy), err);
    buffer_free(&info);
    buffer_free(&npy);
    return ok;
}
