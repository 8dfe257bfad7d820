/* The ids of a model's latest changes, by which a change that is sent again takes effect once. */
#pragma once

#include "base/util.h"

enum { CHANGE_LOG_SIZE = 64 };

struct logged_change {
    uint64_t id; /* a hash of the client's */
    int loaded;  /* the version that a load gave; else 0 */
};

/* Oldest first. A zeroed log is empty. */
struct change_log {
    struct logged_change items[CHANGE_LOG_SIZE];
    int count;
};

/* The same id with another `kind` of change is another change. Never 0. */
uint64_t change_log_id(const char *client_id, int kind);

/* NULL if it is not there. */
const struct logged_change *change_log_find(const struct change_log *log, uint64_t id);

void change_log_add(struct change_log *log, struct logged_change change);
