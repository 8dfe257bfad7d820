#include "board/privilege.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool exchange(long call, struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3])
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(call, &header, sets) == 0;
}

bool privilege_is_held(int capability)
{
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return exchange(SYS_capget, sets) &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool privilege_drop(int capability, struct error *err)
{
    /* Only root may shrink the bounding set, and only root would regain the right through exec. */
    prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);

    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (!exchange(SYS_capget, sets))
        return fail_errno(err, errno, "cannot read this process's capabilities");
    struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(capability)];
    uint32_t bit = CAP_TO_MASK(capability);
    if (!((set->permitted | set->inheritable) & bit))
        return true;
    set->effective &= ~bit;
    set->permitted &= ~bit;
    set->inheritable &= ~bit;
    return exchange(SYS_capset, sets) ||
           fail_errno(err, errno, "cannot give up capability %d", capability);
}

bool privilege_drop_all(struct error *err)
{
    return privilege_drop(CAP_SYS_RAWIO, err) && privilege_drop(CAP_KILL, err);
}
