#include "board/remoteproc/region.h"
#include "board/remoteproc/remoteproc.h"

#define FIELD(name) offsetof(struct remoteproc_options, name)

struct option_set remoteproc_option_set(struct remoteproc_options *options)
{
    static const char *const interfaces[] = {"auto", "char", "socket", NULL};
    static const struct option_spec specs[] = {
        {"processor", OPTION_LIST, FIELD(processors), "NAME[=FILE]",
         "a processor to use, by its name in sysfs, and its firmware; without this, each that has "
         "a /lib/firmware/tidld-NAME.elf"},
        {"shared-region", OPTION_TEXT, FIELD(shared_region), "ADDRESS:SIZE",
         "reserved memory for models and frames, in place of the device tree's",
         .check = region_check_setting},
        {"rpmsg", OPTION_CHOICE, FIELD(rpmsg), "INTERFACE", "rpmsg_char or TI's socket family",
         .choices = interfaces},
        {"rpmsg-family", OPTION_INT, FIELD(rpmsg_family), "N",
         "the number of TI's AF_RPMSG; left out, that of this kernel's release", 1, 255},
        {"core-timeout-ms", OPTION_INT, FIELD(core_timeout_ms), "MS",
         "a core has hung when it is this much later than its work explains", 10, 3600000},
        {"boot-timeout-ms", OPTION_INT, FIELD(boot_timeout_ms), "MS",
         "time for a core to start or stop", 10, 3600000},
        {0},
    };
    return (struct option_set){specs, options, "The remoteproc backend"};
}
