/* Attributes and names in sysfs. These calls leave the reason for a failure in errno. */
#pragma once

#include <limits.h>

#include "base/error.h"

struct sysfs_path {
    char text[PATH_MAX];
};

/* Empty, which no call finds, if it would be too long. */
struct sysfs_path sysfs_path(const char *format, ...) PRINTF_LIKE(1, 2);

/* The first line of an attribute. `value` is empty after a failure. */
bool sysfs_read(const char *folder, const char *attribute, char *value, size_t size);

bool sysfs_write(const char *folder, const char *attribute, const char *value);

#define LINUX_RELEASE(major, minor) ((major)*1000 + (minor))

/* That of the kernel whose /proc is under `root`, or 0. */
int sysfs_linux_release(const char *root);

/* The match at `index`, in order, of a shell pattern below a folder that is taken literally. */
bool sysfs_find(const char *folder, const char *pattern, size_t index, struct sysfs_path *found);
