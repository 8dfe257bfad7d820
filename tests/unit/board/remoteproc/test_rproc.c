#include "tests/support/test.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "board/memory_map.h"
#include "board/remoteproc/rproc.h"

static void put(const char *path, const char *text)
{
    test_write(test_scratch("rproc/%s", path), bytes_of_text(text));
}

static struct test_path make_folder(void)
{
    struct error err;
    struct test_path folder = test_scratch("rproc");
    assert_ok(file_remove_tree(folder.text, &err) &&
                  file_make_folder(test_scratch("rproc/device/of_node").text, &err),
              &err);
    return folder;
}

/* A kernel that is about to boot the processor by itself, and shows it as offline until then. */
static struct {
    bool obeys;
    int writes_until_boot;
    char selected[32], running[32];
} kernel;

static bool obey(const char *word)
{
    if (kernel.writes_until_boot-- == 0)
        strcpy(kernel.running, kernel.selected);
    if (strcmp(word, "stop") == 0)
        kernel.running[0] = '\0';
    else if (kernel.running[0])
        return false;
    else if (strcmp(word, "start") == 0)
        strcpy(kernel.running, kernel.selected);
    else
        strcpy(kernel.selected, word);
    return true;
}

ssize_t write(int fd, const void *buf, size_t n)
{
    if (!kernel.obeys || fd <= STDERR_FILENO)
        return syscall(SYS_write, fd, buf, n);
    char word[sizeof kernel.selected];
    snprintf(word, sizeof word, "%.*s", (int)n, (const char *)buf);
    bool accepted = obey(word);
    kernel.obeys = false;
    put("state", kernel.running[0] ? "running\n" : "offline\n");
    kernel.obeys = true;
    errno = EBUSY;
    return accepted ? (ssize_t)n : -1;
}

static void a_start_that_crosses_the_kernels_own_boot_is_tried_again(void **state)
{
    (void)state;
    struct error err;
    struct test_path folder = make_folder();
    struct rproc dsp = {folder.text, folder.text, DSP1_NAME};
    put("firmware", "");
    put("state", "offline\n");
    for (int writes = 0; writes < 2; writes++) {
        strcpy(kernel.selected, "theirs");
        kernel.running[0] = '\0';
        kernel.writes_until_boot = writes;
        kernel.obeys = true;
        bool started = rproc_start(&dsp, "ours", clock_ns() + 60 * NS_PER_S, &err);
        kernel.obeys = false;
        assert_ok(started, &err);
        assert_string_equal(kernel.running, "ours");
    }
}

static void a_processor_that_the_boot_loader_started_is_running(void **state)
{
    (void)state;
    struct test_path folder = make_folder();
    struct rproc dsp = {folder.text, folder.text, DSP1_NAME};
    put("state", "attached\n");
    put("firmware", "unknown\n");
    assert_int_equal(rproc_state(&dsp), RPROC_RUNNING);
    struct rproc_settings usual = rproc_usual_settings(&dsp, "ours.elf");
    assert_string_equal(usual.firmware, "dra7-dsp1-fw.xe66");
}

static void the_usual_firmware_is_known_after_a_killed_daemon(void **state)
{
    (void)state;
    struct test_path folder = make_folder();
    struct rproc dsp = {folder.text, folder.text, DSP2_NAME};
    put("firmware", "ours.elf\n");
    struct rproc_settings usual = rproc_usual_settings(&dsp, "ours.elf");
    assert_string_equal(usual.firmware, "dra7-dsp2-fw.xe66");

    put("device/of_node/firmware-name", "from-the-tree");
    usual = rproc_usual_settings(&dsp, "ours.elf");
    assert_string_equal(usual.firmware, "from-the-tree");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_start_that_crosses_the_kernels_own_boot_is_tried_again),
        cmocka_unit_test(a_processor_that_the_boot_loader_started_is_running),
        cmocka_unit_test(the_usual_firmware_is_known_after_a_killed_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
