#include "board/privilege.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool privilege_drop_raw_io(struct error *err)
{
    /* Only root may shrink the bounding set, and only root would regain the right through exec. */
    prctl(PR_CAPBSET_DROP, CAP_SYS_RAWIO, 0, 0, 0);

    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return fail_errno(err, errno, "cannot read this process's capabilities");
    struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(CAP_SYS_RAWIO)];
    uint32_t bit = CAP_TO_MASK(CAP_SYS_RAWIO);
    if (!((set->permitted | set->inheritable) & bit))
        return true;
    set->effective &= ~bit;
    set->permitted &= ~bit;
    set->inheritable &= ~bit;
    return syscall(SYS_capset, &header, sets) == 0 ||
           fail_errno(err, errno, "cannot give up CAP_SYS_RAWIO");
}
