/*
 * A scheduler on fake cores: the simulator, but with runs that the test can hold back or fail,
 * and with a record of all that was asked of them. One rig exists at a time.
 */
#pragma once

#include "daemon/scheduler/scheduler.h"
#include "tests/support/test.h"

struct rig_options {
    int cores[CORE_KIND_COUNT];
    bool like_ti_firmware; /* one group a core, and none of the other capabilities */
    int queue_limit, restart_wait_ms;
};

struct scheduler *rig_open(struct rig_options options);

/* A cmocka teardown. Fails the test if a core was misused or a group was not released. */
int rig_close(void **state);

struct pool *rig_pool(void);

/* Four small convolutions. */
struct net *rig_net(uint64_t seed);

struct model {
    const struct net *net;
    enum range_mode range;
    struct placement *placement;
    struct pipeline *pipeline;
};

/* rig_close unloads what the test has not. Runs and installations are counted from the last load.
 */
struct model *rig_try_load(const struct net *net, struct group_request groups,
                           struct pipeline_spec spec, struct error *err);
struct model *rig_load(const struct net *net, const char *groups);
void rig_unload(struct model *model);

struct test_frame {
    struct frame frame;
    struct model *model;
    int finished; /* 0, or its place among the frames that have had `done` */
};

/* A frame of noise, ready to be adjusted and sent. */
struct test_frame *rig_frame(struct model *model, uint64_t seed);
bool rig_try_send(struct test_frame *frame, struct error *err);
struct test_frame *rig_send(struct test_frame *frame);

/* Waits for `done`, compares a result with an uncut run, and releases it. */
void rig_expect(struct test_frame *frame, enum frame_status status);
void rig_wait(struct test_frame *frame);
bool rig_is_finished(const struct test_frame *frame);

/* Runs on a core that is held do not return until it is let go. */
void fake_hold(int core, bool held);
void fake_await_running(int core);

/* The core's next run fails with this code; after ERR_UNAVAILABLE it is in `then`. */
void fake_fail_next(int core, enum error_code code, enum core_state then);
void fake_set_state(int core, enum core_state state);
void fake_fail_prepare(int after);

int fake_runs(int core);
int fake_installs(void);
