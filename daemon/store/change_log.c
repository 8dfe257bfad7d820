#include "daemon/store/change_log.h"

#include <sodium.h>
#include <string.h>

#include "base/endian.h"

uint64_t change_log_id(const char *client_id, int kind)
{
    uint8_t hash[crypto_shorthash_BYTES], key[crypto_shorthash_KEYBYTES] = {(uint8_t)kind};
    crypto_shorthash(hash, (const uint8_t *)client_id, strlen(client_id), key);
    return (uint64_t)load_le32(hash + 4) << 32 | load_le32(hash) | 1;
}

const struct logged_change *change_log_find(const struct change_log *log, uint64_t id)
{
    for (int i = 0; i < log->count; i++)
        if (log->items[i].id == id)
            return &log->items[i];
    return NULL;
}

void change_log_add(struct change_log *log, struct logged_change change)
{
    if (log->count == CHANGE_LOG_SIZE)
        memmove(log->items, log->items + 1, (size_t)--log->count * sizeof *log->items);
    log->items[log->count++] = change;
}
