#include "client/import/tflite/flatbuffer.h"

#include <string.h>

static bool holds(struct flat_file *file, uint64_t at, uint64_t size)
{
    bool inside = at <= file->content.size && size <= file->content.size - at;
    file->damaged |= !inside;
    return inside;
}

static uint64_t read_unsigned(struct flat_file *file, uint64_t at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; holds(file, at, size) && i < size; i++)
        value |= (uint64_t)file->content.data[at + i] << 8 * i;
    return value;
}

static int64_t read_signed(struct flat_file *file, uint64_t at, size_t size)
{
    size_t unused = (64 - 8 * size) % 64;
    return (int64_t)(read_unsigned(file, at, size) << unused) >> unused;
}

/* Where the offset at `at` leads, or 0. */
static size_t follow(struct flat_file *file, size_t at)
{
    uint64_t target = at + read_unsigned(file, at, 4);
    return holds(file, target, 4) ? (size_t)target : 0;
}

/* Where a field is, or 0. */
static size_t find(struct flat_table table, int field)
{
    if (!table.at)
        return 0;
    uint64_t layout = (uint64_t)((int64_t)table.at - read_signed(table.file, table.at, 4));
    uint64_t entry = 4 + 2 * (uint64_t)field;
    if (entry + 2 > read_unsigned(table.file, layout, 2))
        return 0;
    size_t offset = (size_t)read_unsigned(table.file, layout + entry, 2);
    return offset ? table.at + offset : 0;
}

struct flat_table flat_root(struct flat_file *file)
{
    return (struct flat_table){file, follow(file, 0)};
}

bool flat_has(struct flat_table table, int field)
{
    return find(table, field) != 0;
}

struct flat_table flat_table(struct flat_table table, int field)
{
    size_t at = find(table, field);
    return (struct flat_table){table.file, at ? follow(table.file, at) : 0};
}

int64_t flat_int(struct flat_table table, int field, size_t size, int64_t otherwise)
{
    size_t at = find(table, field);
    return at ? read_signed(table.file, at, size) : otherwise;
}

float flat_float(struct flat_table table, int field, float otherwise)
{
    size_t at = find(table, field);
    return at ? (float)number_from_bits(NUMBERS_FLOAT, read_unsigned(table.file, at, 4))
              : otherwise;
}

struct flat_vector flat_vector(struct flat_table table, int field, size_t size)
{
    size_t at = flat_table(table, field).at;
    uint64_t count = at ? read_unsigned(table.file, at, 4) : 0;
    if (!at || !holds(table.file, at + UINT64_C(4), count * size))
        return (struct flat_vector){table.file};
    return (struct flat_vector){table.file, at + 4, (size_t)count};
}

struct bytes flat_bytes(struct flat_table table, int field)
{
    struct flat_vector vector = flat_vector(table, field, 1);
    return (struct bytes){flat_items(vector), vector.count};
}

static bool has_index(struct flat_vector vector, int64_t index)
{
    bool inside = index >= 0 && (uint64_t)index < vector.count;
    vector.file->damaged |= !inside;
    return inside;
}

struct flat_table flat_table_at(struct flat_vector vector, int64_t index)
{
    return (struct flat_table){vector.file, has_index(vector, index)
                                                ? follow(vector.file, vector.at + 4 * (size_t)index)
                                                : 0};
}

int32_t flat_int_at(struct flat_vector vector, int64_t index)
{
    return has_index(vector, index)
               ? (int32_t)read_signed(vector.file, vector.at + 4 * (size_t)index, 4)
               : 0;
}

/*
 * The root ends the buffer: an offset back to the values, their type and width, and its own width.
 * Before the values stand an offset to the keys, the keys' width and the count; after them, types.
 */
double flat_flex_number(struct bytes map, const char *key, double otherwise)
{
    enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };
    struct flat_file file = {map};
    uint64_t root_width = read_unsigned(&file, map.size - UINT64_C(1), 1);
    uint64_t packed = read_unsigned(&file, map.size - UINT64_C(2), 1);
    if (root_width > 8 || packed >> 2 != FLEX_MAP)
        return otherwise;
    size_t width = (size_t)1 << (packed & 3);
    uint64_t root = map.size - 2 - root_width;
    uint64_t values = root - read_unsigned(&file, root, (size_t)root_width);
    uint64_t count = read_unsigned(&file, values - width, width);
    uint64_t key_width = read_unsigned(&file, values - 2 * width, width);
    uint64_t keys = values - 3 * width - read_unsigned(&file, values - 3 * width, width);
    for (uint64_t i = 0; i < MIN(count, map.size) && key_width <= 8 && !file.damaged; i++) {
        uint64_t name =
            keys + i * key_width - read_unsigned(&file, keys + i * key_width, (size_t)key_width);
        if (name > map.size || map.size - name <= strlen(key) ||
            memcmp(map.data + name, key, strlen(key) + 1) != 0)
            continue;
        uint64_t type = read_unsigned(&file, values + count * width + i, 1) >> 2;
        uint64_t bits = read_unsigned(&file, values + i * width, width);
        if (type == FLEX_FLOAT && width >= 4)
            return (double)number_from_bits(
                (struct number_type){width == 4 ? NUMBER_FLOAT : NUMBER_DOUBLE, width}, bits);
        if (type == FLEX_INT || type == FLEX_UINT || type == FLEX_BOOL)
            return (double)number_from_bits(
                (struct number_type){type == FLEX_INT ? NUMBER_SIGNED : NUMBER_UNSIGNED, width},
                bits);
    }
    return otherwise;
}
