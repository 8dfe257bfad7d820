/* What the mock's processes share: settings, logs and CMEM. */
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/ti_mock/mock.h"

struct block {
    uint8_t *start;
    size_t size;
    int wrappers;
};

static struct block blocks[64];

int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

struct shared_path shared_path(const char *format, ...)
{
    const char *folder = getenv("TI_MOCK_DIR");
    if (!folder) {
        fputs("ti-mock: set TI_MOCK_DIR\n", stderr);
        _exit(1);
    }
    struct shared_path path;
    int length = snprintf(path.text, sizeof path.text, "%.900s/", folder);
    va_list values;
    va_start(values, format);
    vsnprintf(path.text + length, sizeof path.text - length, format, values);
    va_end(values);
    return path;
}

void append_line(const char *file, const char *line)
{
    int fd = open(shared_path("%s", file).text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    struct iovec pieces[] = {{(void *)line, strlen(line)}, {"\n", 1}};
    if (fd < 0 || writev(fd, pieces, COUNT_OF(pieces)) < 0 || close(fd) != 0)
        abort();
}

void violation(const char *format, ...)
{
    char line[1200];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    fprintf(stderr, "ti-mock: %s\n", line);
    append_line("violations", line);
    abort();
}

static uint64_t cmem_used(void)
{
    DIR *folder = opendir(shared_path(".").text);
    REQUIRE(folder, "cannot list $TI_MOCK_DIR");
    uint64_t used = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char number[32] = "";
        if (strncmp(entry->d_name, "cmem-", strlen("cmem-")) == 0 &&
            readlinkat(dirfd(folder), entry->d_name, number, sizeof number - 1) > 0)
            used += strtoull(number, NULL, 10);
    }
    closedir(folder);
    return used;
}

static void publish_account(void)
{
    size_t held = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        held += blocks[i].size;
    char number[32];
    snprintf(number, sizeof number, "%zu", held);
    struct shared_path account = shared_path("cmem-%d", (int)getpid());
    unlink(account.text);
    REQUIRE(held == 0 || symlink(number, account.text) == 0, "cannot write %s", account.text);
}

static struct block *block_at(const void *start)
{
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        if (blocks[i].start == start)
            return &blocks[i];
    }
    return NULL;
}

EXPORTED void *__malloc_ddr(size_t size);
EXPORTED void __free_ddr(void *start);

void *__malloc_ddr(size_t size)
{
    struct block *block = block_at(NULL);
    REQUIRE(block && size > 0, "__malloc_ddr of nothing, or of too many blocks");
    if (cmem_used() + size > (uint64_t)setting("TI_MOCK_CMEM_MB", 384) << 20)
        return NULL;
    *block = (struct block){aligned_alloc(128, ROUND_UP(size, 128)), size};
    REQUIRE(block->start, "the host is out of memory");
    /* CMEM is not cleared. Spoiling all of a heap would only make the tests slow. */
    memset(block->start, 0xcd, MIN(size, 1 << 19));
    publish_account();
    return block->start;
}

void __free_ddr(void *start)
{
    struct block *block = start ? block_at(start) : NULL;
    REQUIRE(block, "__free_ddr of what __malloc_ddr did not give");
    REQUIRE(block->wrappers == 0, "__free_ddr before clReleaseMemObject");
    free(start);
    *block = (struct block){0};
    publish_account();
}

bool cmem_holds(const void *start, size_t size)
{
    const struct block *block = start ? block_at(start) : NULL;
    return block && size <= block->size;
}

void cmem_wrap(const void *start, int change)
{
    block_at(start)->wrappers += change;
}

size_t cmem_blocks(void)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        count += blocks[i].start != NULL;
    return count;
}
