#include "base/endian.h"
#include "engine/image/codec.h"

enum { TIFF_HEADER = 8, TIFF_ENTRY = 12, TAG_ORIENTATION = 0x0112, TYPE_LONG = 4 };

int exif_orientation(struct bytes tiff)
{
    if (tiff.size < TIFF_HEADER)
        return 1;
    bool little = tiff.data[0] == 'I';
    uint16_t (*load16)(const uint8_t *) = little ? load_le16 : load_be16;
    uint32_t (*load32)(const uint8_t *) = little ? load_le32 : load_be32;
    size_t at = load32(tiff.data + 4);
    if (load16(tiff.data + 2) != 42 || at > tiff.size - 2)
        return 1;
    size_t entries = MIN(load16(tiff.data + at), (tiff.size - at - 2) / TIFF_ENTRY);
    for (size_t i = 0; i < entries; i++) {
        const uint8_t *entry = tiff.data + at + 2 + i * TIFF_ENTRY;
        if (load16(entry) != TAG_ORIENTATION)
            continue;
        uint32_t value = load16(entry + 2) == TYPE_LONG ? load32(entry + 8) : load16(entry + 8);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
