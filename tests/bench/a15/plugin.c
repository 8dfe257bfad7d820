/* A plugin for qemu-arm that keeps counter.h's counts. Debian ships no header for plugins. */
#include <stddef.h>

#include "tests/bench/a15/counter.h"

#define EXPORTED __attribute__((visibility("default")))

struct translated_block;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*call)(uint64_t, struct translated_block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct translated_block *block,
                                          void (*call)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
                                              void (*call)(uint64_t, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(const struct translated_block *block);

EXPORTED int qemu_plugin_version = 1;
EXPORTED int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

static struct counter *counter;

#pragma GCC diagnostic ignored "-Wunused-parameter"

static void count_block(unsigned thread, void *instructions)
{
    __atomic_fetch_add(&counter->instructions, (uintptr_t)instructions, __ATOMIC_RELAXED);
}

static void count_call(uint64_t id, unsigned thread, int64_t number, int64_t result)
{
    __atomic_fetch_add(&counter->system_calls, 1, __ATOMIC_RELAXED);
}

static void watch_block(uint64_t id, struct translated_block *block)
{
    qemu_plugin_register_vcpu_tb_exec_cb(block, count_block, 0,
                                         (void *)qemu_plugin_tb_n_insns(block));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    counter = counter_open();
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch_block);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, count_call);
    return counter ? 0 : -1;
}
