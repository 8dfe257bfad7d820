// SPDX-License-Identifier: GPL-2.0-only
/* A channel for each core. As on the chip, four words fit, so a hung core's mailbox fills up. */
#include "soc.h"

#include <linux/uaccess.h>

static struct mbox_chan channels[CORE_COUNT];

static int send_to_core(struct mbox_chan *channel, void *word)
{
    struct core *core = channel->con_priv;
    u32 value = (uintptr_t)word;

    if (!kfifo_in_spinlocked(&core->to_core, &value, 1, &core->fifo_lock))
        return -EBUSY;
    wake_up_all(&core->changed);
    return 0;
}

static bool has_room(struct mbox_chan *channel)
{
    struct core *core = channel->con_priv;

    return !kfifo_is_full(&core->to_core);
}

static void set_open(struct core *core, bool open)
{
    mutex_lock(&core->delivery_lock);
    core->channel_open = open;
    mutex_unlock(&core->delivery_lock);
}

static int open_channel(struct mbox_chan *channel)
{
    struct core *core = channel->con_priv;

    spin_lock_irq(&core->fifo_lock);
    kfifo_reset(&core->to_core);
    spin_unlock_irq(&core->fifo_lock);
    set_open(core, true);
    return 0;
}

static void close_channel(struct mbox_chan *channel)
{
    set_open(channel->con_priv, false);
}

ssize_t standin_mailbox_read(struct file *file, char __user *to, size_t size, loff_t *at)
{
    struct core *core = core_of(file);
    u32 word;

    if (size != sizeof(word))
        return -EINVAL;
    if (!kfifo_out_spinlocked(&core->to_core, &word, 1, &core->fifo_lock))
        return -EAGAIN;
    return copy_to_user(to, &word, sizeof(word)) ? -EFAULT : sizeof(word);
}

__poll_t standin_mailbox_poll(struct file *file, poll_table *table)
{
    struct core *core = core_of(file);

    poll_wait(file, &core->changed, table);
    return kfifo_is_empty(&core->to_core) ? 0 : EPOLLIN;
}

ssize_t standin_mailbox_write(struct file *file, const char __user *from, size_t size, loff_t *at)
{
    struct core *core = core_of(file);
    u32 word;

    if (size != sizeof(word))
        return -EINVAL;
    if (copy_from_user(&word, from, sizeof(word)))
        return -EFAULT;
    mutex_lock(&core->delivery_lock);
    if (core->channel_open)
        mbox_chan_received_data(core->channel, (void *)(uintptr_t)word);
    mutex_unlock(&core->delivery_lock);
    return sizeof(word);
}

static const struct mbox_chan_ops channel_operations = {
    .startup = open_channel,
    .shutdown = close_channel,
    .send_data = send_to_core,
    .last_tx_done = has_room,
};

static struct mbox_controller controller = {
    .ops = &channel_operations,
    .chans = channels,
    .num_chans = CORE_COUNT,
    .txdone_poll = true,
    .txpoll_period = 1,
};

int standin_mailbox_register(struct device *dev)
{
    for (int i = 0; i < CORE_COUNT; i++) {
        channels[i].con_priv = &standin_cores[i];
        standin_cores[i].channel = &channels[i];
    }
    controller.dev = dev;
    return devm_mbox_controller_register(dev, &controller);
}
