/* c66x-decode <CODE: prints each instruction's offset and text, for comparing with objdump. */
#include <stdio.h>

#include "board/emu/c66x/isa/decode.h"

int main(void)
{
    static const uint32_t registers[REGISTERS];
    uint8_t packet[FETCH_BYTES];
    for (uint32_t start = 0; fread(packet, sizeof packet, 1, stdin); start += FETCH_BYTES) {
        struct instruction instruction;
        for (uint32_t at = start; at < start + FETCH_BYTES; at = instruction.next) {
            bool known = c66x_decode(packet, at, registers, &instruction);
            const struct op *op = instruction.ops;
            printf("%x\t%d\t%s\n", at, instruction.parallel, known ? op->text : "?");
        }
    }
    return 0;
}
