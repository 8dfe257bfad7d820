#include "proto/sp.h"
#include "base/endian.h"

#include <endian.h>
#include <string.h>

enum { IPC_MESSAGE = 1, LAST_WORD = 0x80, PROTOCOL_END = 6 };

const uint8_t sp_request_greeting[SP_GREETING_SIZE] = {0, 'S', 'P', 0, 0, 48, 0, 0};
const uint8_t sp_reply_greeting[SP_GREETING_SIZE] = {0, 'S', 'P', 0, 0, 49, 0, 0};
const uint8_t sp_publisher_greeting[SP_GREETING_SIZE] = {0, 'S', 'P', 0, 0, 32, 0, 0};
const uint8_t sp_subscriber_greeting[SP_GREETING_SIZE] = {0, 'S', 'P', 0, 0, 33, 0, 0};

bool sp_check_greeting(const uint8_t greeting[SP_GREETING_SIZE], struct error *err)
{
    if (memcmp(greeting, sp_request_greeting, PROTOCOL_END) == 0)
        return true;
    if (memcmp(greeting, sp_request_greeting, 4) != 0)
        return fail(err, ERR_INVALID_ARGUMENT, "the first bytes are not nanomsg's greeting");
    return fail(err, ERR_INVALID_ARGUMENT, "the peer speaks nanomsg protocol %d; use REQ, 48",
                load_be16(greeting + 4));
}

bool sp_read_prefix(const uint8_t *prefix, bool ipc, uint64_t *length, struct error *err)
{
    if (ipc && prefix[0] != IPC_MESSAGE)
        return fail(err, ERR_INVALID_ARGUMENT, "an ipc message has type %d, not 1", prefix[0]);
    memcpy(length, prefix + ipc, sizeof *length);
    *length = be64toh(*length);
    return true;
}

void sp_write_prefix(uint8_t *prefix, bool ipc, uint64_t length)
{
    if (ipc)
        prefix[0] = IPC_MESSAGE;
    memcpy(prefix + ipc, &(uint64_t){htobe64(length)}, sizeof length);
}

size_t sp_backtrace_size(struct bytes start)
{
    for (size_t end = SP_ID_SIZE; end <= MIN(start.size, SP_BACKTRACE_MAX); end += SP_ID_SIZE)
        if (start.data[end - SP_ID_SIZE] & LAST_WORD)
            return end;
    return 0;
}

void sp_write_request_id(uint8_t backtrace[SP_ID_SIZE], uint32_t id)
{
    memcpy(backtrace, &(uint32_t){htobe32(id)}, SP_ID_SIZE);
    backtrace[0] |= LAST_WORD;
}
