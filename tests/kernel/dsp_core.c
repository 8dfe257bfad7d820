/*
 * dsp-core N FOLDER FIRMWARE: one boot of the guest's DSP N. It runs what the guest's kernel has
 * loaded into its RAM, FOLDER/ram; FIRMWARE gives only the entry point and the symbols. Under QEMU
 * the simulator would be too slow, so it runs here, with guest/dsp.c at its standard input.
 *
 * After `ln -s FAULT FOLDER/fault-dspN` the next frame goes wrong; see `misbehave`.
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/endian.h"
#include "board/emu/c66x/chip.h"
#include "board/firmware/rpmsg.h"

#define RAM_ADDRESS UINT32_C(0x40000000)
#define RAM_SIZE UINT32_C(0x80000000)

enum { CYCLES_BETWEEN_LOOKS = 10000 }; /* at whether the core has been reset */

static uint8_t *ram;
static char fault_path[32];

/* The kernel has written the carveout's place into the table. The rest is mapped one to one. */
static uint8_t *memory_at(struct c66x_chip *chip, uint32_t address, uint32_t size)
{
    const struct resource_memory *image = &chip->table.image;
    if (resource_holds(image, address, size))
        address += image->physical - image->address;
    uint32_t offset = address - RAM_ADDRESS;
    return offset < RAM_SIZE && size <= RAM_SIZE - offset ? ram + offset : NULL;
}

static void *named_by_kernel(struct c66x_chip *chip, uint32_t address)
{
    void *memory = memory_at(chip, address, 1);
    if (!memory)
        errx(1, "the kernel names 0x%x, which is outside its RAM", address);
    return memory;
}

static struct vring ring(struct c66x_chip *chip, int which)
{
    const struct resource_table *loaded = named_by_kernel(chip, RESOURCE_TABLE_ADDRESS);
    return vring_at(named_by_kernel(chip, loaded->vdev.rings[which].address), RING_ENTRIES,
                    RING_ALIGNMENT);
}

static bool has_taken_a_frame(struct c66x_chip *chip, uint32_t word)
{
    if (word != chip->table.vdev.rings[RING_FROM_HOST].notify_id)
        return false;
    struct vring requests = ring(chip, RING_FROM_HOST);
    uint32_t head = requests.used->entries[(requests.used->index - 1u) % RING_ENTRIES].head;
    const uint8_t *message = named_by_kernel(chip, requests.descriptors[head].address);
    return load_le32(message + sizeof(struct rpmsg_header) + offsetof(struct wire_header, type)) ==
           WIRE_RUN;
}

static bool is_reset(int wait_ms)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP}, 1, wait_ms) > 0;
}

/*
 * "crash" spoils the buffer for the reply, at which the firmware reports a crash. "stray" unmaps
 * the shared region under it. "hang" stops its clock.
 */
static void misbehave(struct c66x_chip *chip, uint32_t word)
{
    char fault[16] = "";
    if (readlink(fault_path, fault, sizeof fault - 1) < 0 || !has_taken_a_frame(chip, word))
        return;
    unlink(fault_path);
    struct vring replies = ring(chip, RING_TO_HOST);
    if (strcmp(fault, "crash") == 0)
        replies.descriptors[replies.available->heads[replies.used->index % RING_ENTRIES]].size = 0;
    else if (strcmp(fault, "stray") == 0)
        chip->table.shared.size = 0;
    else if (is_reset(-1))
        _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 4 || chdir(argv[2]) != 0 || !freopen("dsp.log", "a", stderr))
        errx(2, "usage: dsp-core N FOLDER FIRMWARE");
    snprintf(fault_path, sizeof fault_path, "fault-dsp%s", argv[1]);
    struct c66x_chip chip = {
        .mailbox_address = argv[1][0] == '1' ? DSP1_MAILBOX_ADDRESS : DSP2_MAILBOX_ADDRESS,
        .mailbox = STDIN_FILENO,
        .memory = memory_at,
        .mailing = misbehave,
    };
    setsockopt(STDIN_FILENO, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    ram = mmap(NULL, RAM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, open("ram", O_RDWR), 0);
    if (ram == MAP_FAILED ||
        recv(STDIN_FILENO, &chip.table, sizeof chip.table, MSG_WAITALL) != sizeof chip.table)
        err(1, "boot");

    struct pool pool = {0};
    struct error error;
    struct c66x_program program;
    bool running = c66x_program_read(&pool, argv[3], &program, &error) &&
                   c66x_chip_reset(&chip, &pool, &program, &error);
    while (running && !is_reset(0))
        running = c66x_run(chip.core, CYCLES_BETWEEN_LOOKS, &error);
    if (!is_reset(0))
        warnx("DSP%s has stopped: %s", argv[1], error.message);
    return 0;
}
