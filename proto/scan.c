#include "proto/scan.h"

#include <inttypes.h>

#include "base/text.h"

enum form { FORM_INVALID, FORM_BYTES, FORM_ARRAY, FORM_MAP };

/* After its first byte a value has `length_bytes` that add to `length`: of payload, or a count. */
struct header {
    enum form form;
    uint8_t length_bytes;
    uint8_t length;
};

static const struct header headers_from_c0[32] = {
    {FORM_BYTES, 0, 0},  {FORM_INVALID, 0, 0}, {FORM_BYTES, 0, 0}, {FORM_BYTES, 0, 0}, /* nil.. */
    {FORM_BYTES, 1, 0},  {FORM_BYTES, 2, 0},   {FORM_BYTES, 4, 0},                     /* bin */
    {FORM_BYTES, 1, 1},  {FORM_BYTES, 2, 1},   {FORM_BYTES, 4, 1},                     /* ext */
    {FORM_BYTES, 0, 4},  {FORM_BYTES, 0, 8},                                           /* float */
    {FORM_BYTES, 0, 1},  {FORM_BYTES, 0, 2},   {FORM_BYTES, 0, 4}, {FORM_BYTES, 0, 8}, /* uint */
    {FORM_BYTES, 0, 1},  {FORM_BYTES, 0, 2},   {FORM_BYTES, 0, 4}, {FORM_BYTES, 0, 8}, /* int */
    {FORM_BYTES, 0, 2},  {FORM_BYTES, 0, 3},   {FORM_BYTES, 0, 5}, {FORM_BYTES, 0, 9}, /* fixext */
    {FORM_BYTES, 0, 17},                                                               /* fixext */
    {FORM_BYTES, 1, 0},  {FORM_BYTES, 2, 0},   {FORM_BYTES, 4, 0},                     /* str */
    {FORM_ARRAY, 2, 0},  {FORM_ARRAY, 4, 0},   {FORM_MAP, 2, 0},   {FORM_MAP, 4, 0},
};

static struct header header_of(uint8_t first)
{
    if (first < 0x80 || first >= 0xe0)
        return (struct header){FORM_BYTES, 0, 0};
    if (first < 0x90)
        return (struct header){FORM_MAP, 0, first & 0x0f};
    if (first < 0xa0)
        return (struct header){FORM_ARRAY, 0, first & 0x0f};
    if (first < 0xc0)
        return (struct header){FORM_BYTES, 0, first & 0x1f};
    return headers_from_c0[first - 0xc0];
}

static void count_finished_value(struct scan *scan)
{
    while (scan->depth > 0 && --scan->left[scan->depth - 1] == 0)
        scan->depth--;
}

static bool open_container(struct scan *scan, uint64_t count, struct scan_limits limits,
                           struct error *err)
{
    scan->values += count;
    if (scan->values > limits.values)
        return fail(err, ERR_TOO_LARGE,
                    "the message has more than %" PRIu32 " values; send tensors and files as bin, "
                    "not as arrays%s%s",
                    limits.values, limits.values_option ? ", or raise " : "",
                    limits.values_option ? limits.values_option : "");
    if (scan->depth == SCAN_MAX_DEPTH)
        return fail(err, ERR_TOO_LARGE, "arrays and maps nest more than %d deep", SCAN_MAX_DEPTH);
    if (count == 0)
        count_finished_value(scan);
    else
        scan->left[scan->depth++] = count;
    return true;
}

enum scan_state scan_value_from(struct scan *scan, struct bytes input, uint64_t offset,
                                struct scan_limits limits, struct error *err)
{
    const uint64_t arrived = offset + input.size;
    while (scan->end == 0 || scan->depth > 0) {
        if (scan->end >= arrived)
            return SCAN_MORE;
        const uint8_t *at = input.data + (scan->end - offset);
        struct header header = header_of(*at);
        if (header.form == FORM_INVALID) {
            error_set(err, ERR_INVALID_ARGUMENT,
                      "the message is not msgpack: no value begins with 0x%02x, at byte %" PRIu64,
                      *at, scan->end);
            return SCAN_INVALID;
        }
        if (arrived - scan->end <= header.length_bytes)
            return SCAN_MORE;

        uint64_t length = 0;
        for (int i = 1; i <= header.length_bytes; i++)
            length = length << 8 | at[i];
        length += header.length;
        scan->end += 1U + header.length_bytes;
        if (header.form == FORM_BYTES) {
            scan->end += length;
            count_finished_value(scan);
        } else if (!open_container(scan, header.form == FORM_MAP ? 2 * length : length, limits,
                                   err)) {
            return SCAN_TOO_MANY;
        }
        if (scan->end > limits.bytes) {
            error_set(err, ERR_TOO_LARGE, "the message has at least %s, over the limit of %s",
                      text_of_size(scan->end).text, text_of_size(limits.bytes).text);
            return SCAN_TOO_LONG;
        }
    }
    return scan->end <= arrived ? SCAN_DONE : SCAN_MORE;
}

enum scan_state scan_value(struct scan *scan, struct bytes input, struct scan_limits limits,
                           struct error *err)
{
    return scan_value_from(scan, input, 0, limits, err);
}
