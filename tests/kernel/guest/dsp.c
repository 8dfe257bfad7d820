/*
 * standin-dsp N: plays DSP N, from 1, by running the portable firmware each time the kernel boots
 * the core. After `ln -s FAULT /run/fault-dspN` the next frame goes wrong; see `misbehave`.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "board/firmware/firmware.h"
#include "board/firmware/platform.h"
#include "board/firmware/service.h"
#include "engine/backend.h"
#include "tests/kernel/soc/standin_soc.h"

/* The device addresses that the core can try to reach; its MMU decides which of them exist. */
#define WINDOW_START UINT32_C(0x80000000)
#define WINDOW_SIZE UINT32_C(0x38000000)

static int node;
static uint8_t *window;
static char fault_path[64];

bool platform_mailbox_read(uint32_t *word)
{
    return read(node, word, sizeof *word) == sizeof *word;
}

void platform_mailbox_write(uint32_t word)
{
    if (write(node, &word, sizeof word) != sizeof word)
        err(1, "mailbox");
}

void platform_idle(void)
{
    poll(&(struct pollfd){.fd = node, .events = POLLIN}, 1, 100);
}

void *platform_address(uint32_t address, uint32_t size)
{
    uint32_t offset = address - WINDOW_START;
    return offset < WINDOW_SIZE && size <= WINDOW_SIZE - offset ? window + offset : NULL;
}

void platform_fence(void)
{
    __sync_synchronize();
}

/* QEMU has no caches. */
void platform_cache_invalidate(const volatile void *start, size_t size)
{
    (void)start;
    (void)size;
    platform_fence();
}

void platform_cache_write_back(const volatile void *start, size_t size)
{
    platform_cache_invalidate(start, size);
}

uint64_t platform_cycles(void)
{
    return clock_ns();
}

/* "crash" mails the crash word, "stray" touches what the MMU does not map, "hang" goes silent. */
static void misbehave(void)
{
    char fault[16] = "";
    if (readlink(fault_path, fault, sizeof fault - 1) < 0)
        return;
    unlink(fault_path);
    if (strcmp(fault, "crash") == 0)
        firmware_crash("as the test asked");
    if (strcmp(fault, "stray") == 0)
        *(volatile uint8_t *)window = 1;
    for (;;)
        pause();
}

static size_t answer(struct service *service, struct bytes request, struct wire_reply *reply)
{
    if (request.size >= sizeof(struct wire_header) &&
        load_le32(request.data + offsetof(struct wire_header, type)) == WIRE_RUN)
        misbehave();
    return service_answer(service, request, reply);
}

static _Noreturn void be_the_core(void)
{
    window = mmap(NULL, WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, node, WINDOW_START);
    if (window == MAP_FAILED || ioctl(node, STANDIN_BOOT) != 0)
        err(1, "boot");
    firmware_main(&(struct firmware){
        .table = platform_address(RESOURCE_TABLE_ADDRESS, sizeof(struct resource_table)),
        .core = {CORE_DSP, ALL_LAYER_TYPES, .clock_khz = NS_PER_MS, .ps_per_mac = 50000},
        .isa = &isa_reference,
        .answer = answer,
    });
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: standin-dsp N");
    char path[64];
    snprintf(path, sizeof path, "/dev/standin-dsp%s", argv[1]);
    snprintf(fault_path, sizeof fault_path, "/run/fault-dsp%s", argv[1]);
    node = open(path, O_RDWR);
    if (node < 0)
        err(1, "%s", path);

    /* A child for each boot, so that the firmware starts with fresh memory. A reset kills it. */
    for (;;) {
        int status;
        pid_t core = fork();
        if (core == 0)
            be_the_core();
        if (core < 0 || waitpid(core, &status, 0) < 0 || WIFEXITED(status))
            errx(1, "the core of %s did not boot", path);
    }
}
