#include "proto/writer.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"

enum { SMALLEST_LOAN = 4096 }; /* below this, a copy costs less than another piece */

static int append(void *buffer, const char *data, size_t size)
{
    buffer_append(buffer, data, size);
    return 0;
}

static msgpack_packer packer_of(struct writer *writer)
{
    return (msgpack_packer){&writer->out, append};
}

static struct loan *loans_of(const struct writer *writer, size_t *count)
{
    *count = writer->loans.size / sizeof(struct loan);
    return (struct loan *)(void *)writer->loans.data;
}

/* Counts a value into the open container and writes its key. */
static msgpack_packer begin_value(struct writer *writer, const char *key)
{
    msgpack_packer packer = packer_of(writer);
    if (writer->depth > 0 && !writer->out.failed)
        writer->open[writer->depth - 1].count++;
    if (key) {
        msgpack_pack_str(&packer, strlen(key));
        buffer_append(&writer->out, key, strlen(key));
    }
    return packer;
}

void writer_nil(struct writer *writer, const char *key)
{
    msgpack_packer packer = begin_value(writer, key);
    msgpack_pack_nil(&packer);
}

void writer_bool(struct writer *writer, const char *key, bool value)
{
    msgpack_packer packer = begin_value(writer, key);
    (value ? msgpack_pack_true : msgpack_pack_false)(&packer);
}

void writer_int(struct writer *writer, const char *key, int64_t value)
{
    msgpack_packer packer = begin_value(writer, key);
    msgpack_pack_int64(&packer, value);
}

void writer_real(struct writer *writer, const char *key, double value)
{
    msgpack_packer packer = begin_value(writer, key);
    if (isfinite(value))
        msgpack_pack_double(&packer, value);
    else
        msgpack_pack_nil(&packer);
}

void writer_string(struct writer *writer, const char *key, struct bytes text)
{
    msgpack_packer packer = begin_value(writer, key);
    msgpack_pack_str(&packer, text.size);
    buffer_append(&writer->out, text.data, text.size);
}

void writer_text(struct writer *writer, const char *key, const char *text)
{
    if (!text) {
        writer_nil(writer, key);
        return;
    }
    struct bytes bytes = bytes_of_text(text);
    if (text_is_utf8(bytes)) {
        writer_string(writer, key, bytes);
        return;
    }
    struct buffer spelled = {0};
    text_append_printable(&spelled, text);
    writer_string(writer, key, buffer_bytes(&spelled));
    writer->out.failed |= spelled.failed;
    buffer_free(&spelled);
}

void writer_bin(struct writer *writer, const char *key, struct bytes bytes)
{
    msgpack_packer packer = begin_value(writer, key);
    msgpack_pack_bin(&packer, bytes.size);
    buffer_append(&writer->out, bytes.data, bytes.size);
}

void writer_bin_lent(struct writer *writer, const char *key, struct bytes bytes)
{
    if (bytes.size < SMALLEST_LOAN) {
        writer_bin(writer, key, bytes);
        return;
    }
    msgpack_packer packer = begin_value(writer, key);
    msgpack_pack_bin(&packer, bytes.size);
    buffer_append(&writer->loans, &(struct loan){writer->out.size, bytes}, sizeof(struct loan));
    writer->lent_bytes += bytes.size;
    writer->out.failed |= writer->loans.failed;
}

/* Leaves one byte for the header, which is enough for up to 15 items. */
static void open_container(struct writer *writer, const char *key, bool is_map)
{
    begin_value(writer, key);
    if (writer->depth >= (int)COUNT_OF(writer->open))
        writer->out.failed = true;
    if (!writer->out.failed) {
        writer->open[writer->depth].offset = writer->out.size;
        writer->open[writer->depth].count = 0;
        writer->open[writer->depth].is_map = is_map;
    }
    writer->depth++;
    buffer_append(&writer->out, "", 1);
}

void writer_map(struct writer *writer, const char *key)
{
    open_container(writer, key, true);
}

void writer_array(struct writer *writer, const char *key)
{
    open_container(writer, key, false);
}

/* Moves the header at the end of `out`, from `end` on, over the byte left for it at `offset`. */
static void move_header(struct writer *writer, size_t offset, size_t end)
{
    uint8_t header[5];
    size_t size = writer->out.size - end;
    uint8_t *data = writer->out.data;
    memcpy(header, data + end, size);
    if (size > 1) {
        memmove(data + offset + size, data + offset + 1, end - offset - 1);
        size_t count;
        struct loan *loans = loans_of(writer, &count);
        while (count > 0 && loans[count - 1].offset > offset)
            loans[--count].offset += size - 1;
    }
    memcpy(data + offset, header, size);
    data[--writer->out.size] = '\0';
}

void writer_end(struct writer *writer)
{
    int level = --writer->depth;
    if (writer->out.failed)
        return;
    size_t end = writer->out.size;
    msgpack_packer packer = packer_of(writer);
    if (writer->open[level].is_map)
        msgpack_pack_map(&packer, writer->open[level].count);
    else
        msgpack_pack_array(&packer, writer->open[level].count);
    if (!writer->out.failed)
        move_header(writer, writer->open[level].offset, end);
}

bool writer_check(const struct writer *writer, struct error *err)
{
    return buffer_check(&writer->out, err);
}

size_t writer_size(const struct writer *writer)
{
    return writer->out.size + writer->lent_bytes;
}

size_t writer_piece_count(const struct writer *writer)
{
    return 2 * (writer->loans.size / sizeof(struct loan)) + 1;
}

struct bytes writer_piece(const struct writer *writer, size_t index)
{
    size_t count, next = index / 2;
    const struct loan *loans = loans_of(writer, &count);
    if (index % 2)
        return loans[next].bytes;
    size_t from = next > 0 ? loans[next - 1].offset : 0;
    size_t to = next < count ? loans[next].offset : writer->out.size;
    return (struct bytes){writer->out.data + from, to - from};
}

void writer_copy(const struct writer *writer, uint8_t *to)
{
    for (size_t i = 0; i < writer_piece_count(writer); i++) {
        struct bytes piece = writer_piece(writer, i);
        to = piece.size ? mempcpy(to, piece.data, piece.size) : to;
    }
}

void writer_free(struct writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->loans);
    writer->lent_bytes = 0;
    writer->depth = 0;
}
