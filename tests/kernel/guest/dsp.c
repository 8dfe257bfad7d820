/*
 * standin-dsp N: connects DSP N, from 1, to a C66x simulator outside the guest each time the kernel
 * boots the core. It sends the loaded resource table, and then carries mailbox words both ways.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "board/firmware/resource_table.h"
#include "tests/kernel/soc/standin_soc.h"

/* QEMU starts a simulator for each connection to this address, with the DSP's number as the port.
 */
#define SIMULATORS "10.0.2.100"

enum { PAGE = 4096 };

/* Touching it is an MMU fault unless the kernel has mapped that device address. */
static const void *device_page(int node, uint32_t address)
{
    const void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, node, address);
    if (page == MAP_FAILED)
        err(1, "mmap");
    return page;
}

static int connect_simulator(int number)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)number), {inet_addr(SIMULATORS)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "the simulator");
    return fd;
}

static bool carry_word(int from, int to)
{
    uint32_t word;
    return read(from, &word, sizeof word) == sizeof word &&
           write(to, &word, sizeof word) == sizeof word;
}

/* When the simulator stops the core, its MMU faults. */
static _Noreturn void be_the_core(int node, int number)
{
    if (ioctl(node, STANDIN_BOOT) != 0)
        err(1, "boot");
    struct resource_table table =
        *(const struct resource_table *)device_page(node, RESOURCE_TABLE_ADDRESS);
    int simulator = connect_simulator(number);
    bool running = write(simulator, &table, sizeof table) == sizeof table;
    while (running) {
        struct pollfd fds[] = {{node, POLLIN}, {simulator, POLLIN}};
        poll(fds, COUNT_OF(fds), -1);
        running = (!fds[0].revents || carry_word(node, simulator)) &&
                  (!fds[1].revents || carry_word(simulator, node));
    }
    (void)*(const volatile uint8_t *)device_page(node, 0);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: standin-dsp N");
    char path[64];
    snprintf(path, sizeof path, "/dev/standin-dsp%s", argv[1]);
    int node = open(path, O_RDWR);
    if (node < 0)
        err(1, "%s", path);

    /* A child for each boot. A reset kills it, which ends its simulator. */
    for (;;) {
        int status;
        pid_t core = fork();
        if (core == 0)
            be_the_core(node, argv[1][0] - '0');
        if (core < 0 || waitpid(core, &status, 0) < 0 || WIFEXITED(status))
            errx(1, "the core of %s did not boot", path);
    }
}
