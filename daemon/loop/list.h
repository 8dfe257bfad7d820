/* A circular list whose nodes are embedded in its items. The head is a node of its own. */
#pragma once

#include "base/util.h"

struct list_node {
    struct list_node *next, *previous;
};

static inline void list_init(struct list_node *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct list_node *head)
{
    return head->next == head;
}

static inline void list_append(struct list_node *head, struct list_node *item)
{
    *item = (struct list_node){head, head->previous};
    head->previous->next = item;
    head->previous = item;
}

static inline void list_remove(struct list_node *item)
{
    item->previous->next = item->next;
    item->next->previous = item->previous;
    list_init(item);
}
