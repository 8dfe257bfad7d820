#include "tests/support/test.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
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
                  file_make_folder(test_scratch("rproc/lib/firmware").text, &err) &&
                  file_make_folder(test_scratch("rproc/device/of_node").text, &err),
              &err);
    return folder;
}

/* While a test plays the kernel, this takes each word that is written to sysfs. */
static _Thread_local bool (*obey)(const char *word);

ssize_t write(int fd, const void *buf, size_t n)
{
    bool (*handler)(const char *word) = obey;
    if (!handler || fd <= STDERR_FILENO)
        return syscall(SYS_write, fd, buf, n);
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)n, (const char *)buf);
    obey = NULL;
    bool accepted = handler(word);
    obey = handler;
    errno = EBUSY;
    return accepted ? (ssize_t)n : -1;
}

/* A kernel that is about to boot the processor by itself, and shows it as offline until then. */
static struct {
    int writes_until_boot;
    char selected[32], running[32];
} kernel;

static bool obey_while_booting(const char *word)
{
    bool accepted = true;
    if (kernel.writes_until_boot-- == 0)
        snprintf(kernel.running, sizeof kernel.running, "%s", kernel.selected);
    if (strcmp(word, "stop") == 0)
        kernel.running[0] = '\0';
    else if (kernel.running[0])
        accepted = false;
    else if (strcmp(word, "start") == 0)
        snprintf(kernel.running, sizeof kernel.running, "%s", kernel.selected);
    else
        snprintf(kernel.selected, sizeof kernel.selected, "%s", word);
    put("state", kernel.running[0] ? "running\n" : "offline\n");
    return accepted;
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
        obey = obey_while_booting;
        bool started = rproc_start(&dsp, "ours", clock_ns() + 60 * NS_PER_S, &err);
        obey = NULL;
        assert_ok(started, &err);
        assert_string_equal(kernel.running, "ours");
    }
}

/* A kernel that faults if it is stopped before its firmware has announced a channel. */
static struct {
    pthread_mutex_t lock;
    struct test_path bus, channel;
    bool crashed, recovers_by_itself, faulted;
    atomic_bool booted;
} fragile = {PTHREAD_MUTEX_INITIALIZER};

/* With the lock held. */
static void boot_once(void)
{
    if (fragile.booted)
        return;
    file_make_folder(fragile.bus.text, &(struct error){0});
    fragile.crashed = false;
    put("state", "running\n");
    fragile.booted = true;
}

static void *boot_and_announce(void *argument)
{
    while (!fragile.booted) {
        clock_sleep_until(clock_ns() + 50 * NS_PER_MS);
        pthread_mutex_lock(&fragile.lock);
        if (fragile.recovers_by_itself)
            boot_once();
        pthread_mutex_unlock(&fragile.lock);
    }
    clock_sleep_until(clock_ns() + 100 * NS_PER_MS);
    file_make_folder(fragile.channel.text, &(struct error){0});
    return argument;
}

static bool obey_while_fragile(const char *word)
{
    pthread_mutex_lock(&fragile.lock);
    bool stop = strcmp(word, "stop") == 0;
    /* A write waits for the kernel's own recovery, which holds the processor's lock. */
    if (!stop || fragile.recovers_by_itself)
        boot_once();
    bool accepted = !fragile.crashed;
    if (stop) {
        fragile.faulted |= accepted && !file_exists(fragile.channel.text);
        put("state", accepted ? "offline\n" : "crashed\n");
    }
    pthread_mutex_unlock(&fragile.lock);
    return accepted;
}

/* `recovery` is NULL for a kernel that has the setting only where the service cannot reach it. */
static void stop_fragile(bool crashed, const char *recovery)
{
    struct test_path folder = make_folder();
    struct rproc dsp = {folder.text, folder.text, DSP1_NAME};
    put("lib/firmware/ours", "");
    put("firmware", "ours\n");
    put("state", "crashed\n");
    if (recovery)
        put("recovery", recovery);
    fragile.bus = test_scratch("rproc/virtio0");
    fragile.channel = test_scratch("rproc/virtio0/virtio0.rpmsg-proto.-1.61");
    fragile.crashed = crashed;
    fragile.recovers_by_itself = !recovery || strcmp(recovery, "disabled") != 0;
    fragile.faulted = false;
    fragile.booted = false;
    if (!crashed)
        boot_once();

    struct error err;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, boot_and_announce, NULL), 0);
    obey = obey_while_fragile;
    bool stopped = rproc_stop(&dsp, clock_ns() + 60 * NS_PER_S, &err);
    obey = NULL;
    pthread_join(thread, NULL);
    assert_ok(stopped, &err);
    assert_int_equal(rproc_state(&dsp), RPROC_OFFLINE);
    assert_false(fragile.faulted);
}

static void a_stop_waits_for_firmware_that_has_just_started(void **state)
{
    (void)state;
    stop_fragile(false, "disabled");
}

static void a_stop_waits_for_firmware_that_it_has_recovered(void **state)
{
    (void)state;
    stop_fragile(true, "disabled");
}

static void a_stop_waits_for_firmware_that_the_kernel_recovers(void **state)
{
    (void)state;
    stop_fragile(true, "enabled");
    stop_fragile(true, NULL);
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
        cmocka_unit_test(a_stop_waits_for_firmware_that_has_just_started),
        cmocka_unit_test(a_stop_waits_for_firmware_that_it_has_recovered),
        cmocka_unit_test(a_stop_waits_for_firmware_that_the_kernel_recovers),
        cmocka_unit_test(a_processor_that_the_boot_loader_started_is_running),
        cmocka_unit_test(the_usual_firmware_is_known_after_a_killed_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
