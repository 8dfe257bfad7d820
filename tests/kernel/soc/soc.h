/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/fs.h>
#include <linux/kfifo.h>
#include <linux/mailbox_controller.h>
#include <linux/miscdevice.h>
#include <linux/poll.h>

enum { CORE_COUNT = 2, MAILBOX_WORDS = 4 };

struct core {
    struct miscdevice node;
    wait_queue_head_t changed;

    struct mutex reset_lock;
    bool boot_pending;   /* out of reset, and no process has taken the part yet */
    struct pid *process; /* the process that is the core */

    struct mbox_chan *channel;
    struct mutex delivery_lock; /* held while the host's callback runs, which may sleep */
    bool channel_open;
    spinlock_t fifo_lock;
    DECLARE_KFIFO(to_core, u32, MAILBOX_WORDS);

    struct mutex mmu_lock;
    struct iommu_domain *domain;
    struct device *mmu_client;
    struct address_space *views; /* that process's mappings */
};

extern struct core standin_cores[CORE_COUNT];

static inline struct core *core_of(struct file *file)
{
    return container_of(file->private_data, struct core, node);
}

int standin_mailbox_register(struct device *dev);
ssize_t standin_mailbox_read(struct file *file, char __user *to, size_t size, loff_t *at);
__poll_t standin_mailbox_poll(struct file *file, poll_table *table);
ssize_t standin_mailbox_write(struct file *file, const char __user *from, size_t size, loff_t *at);

int standin_mmu_register(struct device *dev);
int standin_mmu_mmap(struct file *file, struct vm_area_struct *area);
