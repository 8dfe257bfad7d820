/* PPM and PGM, binary or as text, with up to 16 bits a sample. */
#include <ctype.h>

#include "base/endian.h"
#include "engine/image/codec.h"

static bool read_number(struct bytes data, size_t *at, int64_t *value)
{
    for (bool comment = false; *at < data.size; ++*at) {
        uint8_t byte = data.data[*at];
        comment = byte == '#' || (comment && byte != '\n' && byte != '\r');
        if (!comment && !isspace(byte))
            break;
    }
    size_t first = *at;
    for (*value = 0; *at < data.size && isdigit(data.data[*at]) && *value <= INT32_MAX; ++*at)
        *value = *value * 10 + (data.data[*at] - '0');
    return *at > first && *value <= INT32_MAX;
}

static bool read_header(struct bytes data, struct picture_header *header, struct error *err)
{
    uint8_t kind = data.data[1];
    header->ascii = kind == '2' || kind == '3';
    header->components = header->bytes_per_pixel = kind == '3' || kind == '6' ? 3 : 1;
    size_t at = 2;
    if (!read_number(data, &at, &header->width) || !read_number(data, &at, &header->height) ||
        !read_number(data, &at, &header->max_value) || header->max_value < 1 ||
        header->max_value > UINT16_MAX || at == data.size)
        return fail(err, ERR_INVALID_ARGUMENT, "the PPM or PGM header is damaged");
    header->pixels_from = at + 1;
    return true;
}

static bool read_sample(struct bytes data, const struct picture_header *header, size_t *at,
                        int64_t *value)
{
    if (header->ascii)
        return read_number(data, at, value);
    bool wide = header->max_value > 255;
    *value = wide ? load_be16(data.data + *at) : data.data[*at];
    *at += wide ? 2 : 1;
    return true;
}

static bool decode(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err)
{
    int width = (int)header->width, height = (int)header->height, channels = header->components;
    uint64_t samples = (uint64_t)width * (uint64_t)height * (uint64_t)channels;
    uint64_t needed = samples * (header->max_value > 255 && !header->ascii ? 2 : 1);
    size_t at = header->pixels_from;
    if (data.size - at < needed)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the picture is cut short: %dx%d pixels need %llu bytes and it has %zu", width,
                    height, (unsigned long long)needed, data.size - at);
    /* Some Windows programs end the header's last line with two bytes. */
    if (data.data[at - 1] == '\r' && data.data[at] == '\n' && data.size - at > needed)
        at++;
    *raster = raster_of_pixels(data.data + at, width, height, channels);
    if (!header->ascii && header->max_value == 255)
        return true;

    uint8_t *pixels = pool_alloc(pool, samples, 1, err);
    if (!pixels)
        return false;
    for (size_t i = 0; i < samples; i++) {
        int64_t value, max = header->max_value;
        if (!read_sample(data, header, &at, &value))
            return fail(err, ERR_INVALID_ARGUMENT, "sample %zu of %llu is missing or no number",
                        i + 1, (unsigned long long)samples);
        pixels[i] = (uint8_t)((MIN(value, max) * 255 + max / 2) / max);
    }
    raster->origin = pixels;
    return true;
}

const struct codec codec_pnm = {read_header, decode};

bool image_encode_pnm(const struct image *image, struct buffer *out, struct error *err)
{
    buffer_printf(out, "P%d\n# " IMAGE_MARK "\n%d %d\n255\n", image->channels == 1 ? 5 : 6,
                  image->width, image->height);
    buffer_append(out, image->pixels, image_row_bytes(image) * (size_t)image->height);
    return buffer_check(out, err);
}
