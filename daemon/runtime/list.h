/* A circular list whose links are embedded in its items. The head is a link of its own. */
#pragma once

#include "base/util.h"

struct link {
    struct link *next, *previous;
};

static inline void list_init(struct link *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct link *head)
{
    return head->next == head;
}

static inline void list_append(struct link *head, struct link *item)
{
    *item = (struct link){head, head->previous};
    head->previous->next = item;
    head->previous = item;
}

static inline void list_remove(struct link *item)
{
    item->previous->next = item->next;
    item->next->previous = item->previous;
    list_init(item);
}
