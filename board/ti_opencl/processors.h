/* The remote processors that run TI's firmware: both DSPs, and IPU1 in front of the EVEs. */
#pragma once

#include "board/remoteproc/rproc.h"
#include "engine/backend.h"

/* Sets of core kinds. */
#define TI_KIND_BIT(kind) (1u << (kind))
#define TI_ALL_KINDS (TI_KIND_BIT(CORE_EVE) | TI_KIND_BIT(CORE_DSP))

/* Those that serve the kinds. The list is empty if the kernel has none. */
bool ti_processors_list(struct pool *pool, const char *root, unsigned kinds,
                        struct rproc_list *list, struct error *err);

/* Whether its firmware is TI's for OpenCL. */
bool ti_processor_has_opencl(const struct rproc *rproc);

/* Linux suspends a processor that is idle for ten seconds, which a loaded group may not survive. */
bool ti_processors_keep_awake(const char *root, unsigned kinds, struct error *err);
void ti_processors_let_sleep(const char *root, unsigned kinds);

/* Reboots those that have that firmware, which cuts off every process that uses TI's runtime. */
bool ti_processors_reset(const char *root, unsigned kinds, struct error *err);
