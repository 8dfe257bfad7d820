// SPDX-License-Identifier: GPL-2.0-only
/* The driver, its device nodes and the reset lines. It is loaded once and never removed. */
#include "soc.h"

#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/reset-controller.h>
#include <linux/sched/signal.h>

#include "standin_soc.h"

struct core standin_cores[CORE_COUNT];

static int hold_in_reset(struct reset_controller_dev *controller, unsigned long line)
{
    struct core *core = &standin_cores[line];

    mutex_lock(&core->reset_lock);
    core->boot_pending = false;
    if (core->process)
        kill_pid(core->process, SIGKILL, 1);
    put_pid(core->process);
    core->process = NULL;
    mutex_unlock(&core->reset_lock);
    return 0;
}

static int release_from_reset(struct reset_controller_dev *controller, unsigned long line)
{
    struct core *core = &standin_cores[line];

    mutex_lock(&core->reset_lock);
    core->boot_pending = true;
    mutex_unlock(&core->reset_lock);
    wake_up_all(&core->changed);
    return 0;
}

static bool take_boot(struct core *core)
{
    bool taken;

    mutex_lock(&core->reset_lock);
    taken = core->boot_pending;
    if (taken) {
        core->boot_pending = false;
        core->process = get_task_pid(current, PIDTYPE_TGID);
    }
    mutex_unlock(&core->reset_lock);
    return taken;
}

static long core_ioctl(struct file *file, unsigned int request, unsigned long argument)
{
    struct core *core = core_of(file);

    if (request != STANDIN_BOOT)
        return -ENOTTY;
    while (!take_boot(core)) {
        if (wait_event_interruptible(core->changed, READ_ONCE(core->boot_pending)))
            return -ERESTARTSYS;
    }
    return 0;
}

static const struct file_operations core_operations = {
    .owner = THIS_MODULE,
    .read = standin_mailbox_read,
    .poll = standin_mailbox_poll,
    .write = standin_mailbox_write,
    .mmap = standin_mmu_mmap,
    .unlocked_ioctl = core_ioctl,
};

static const struct reset_control_ops reset_operations = {
    .assert = hold_in_reset,
    .deassert = release_from_reset,
};

static struct reset_controller_dev resets = {
    .owner = THIS_MODULE,
    .ops = &reset_operations,
    .nr_resets = CORE_COUNT,
};

static int add_core(struct core *core, const char *name)
{
    init_waitqueue_head(&core->changed);
    mutex_init(&core->reset_lock);
    mutex_init(&core->delivery_lock);
    mutex_init(&core->mmu_lock);
    spin_lock_init(&core->fifo_lock);
    INIT_KFIFO(core->to_core);
    core->node.minor = MISC_DYNAMIC_MINOR;
    core->node.name = name;
    core->node.fops = &core_operations;
    return misc_register(&core->node);
}

static int soc_probe(struct platform_device *platform)
{
    struct device *dev = &platform->dev;

    resets.of_node = dev->of_node;
    return add_core(&standin_cores[0], "standin-dsp1")
               ?: add_core(&standin_cores[1], "standin-dsp2")
               ?: standin_mailbox_register(dev)
               ?: standin_mmu_register(dev)
               ?: devm_reset_controller_register(dev, &resets);
}

static const struct of_device_id soc_ids[] = {{.compatible = "tidld,standin-soc"}, {}};

static struct platform_driver soc_driver = {
    .probe = soc_probe,
    .driver = {.name = "standin-soc", .of_match_table = soc_ids, .suppress_bind_attrs = true},
};

static int __init soc_init(void)
{
    return platform_driver_register(&soc_driver);
}
module_init(soc_init);

MODULE_DESCRIPTION("A stand-in for the AM57x's mailbox, resets and DSP MMUs");
MODULE_LICENSE("GPL v2");
