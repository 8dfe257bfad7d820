/* Kernel types and layer groups: chosen within TI's limits, or taken from the user. */
#pragma once

#include "client/import/import.h"

/* Both depend on the weights' zeros, so this is called again once those are final. */
bool assign_flows_and_groups(struct import *import, const struct import_options *options,
                             struct error *err);

/* Warns of a config's lists that do not fit the network. */
bool assign_warn_of_lists(struct import *import, struct error *err);

/* Warns of kernel types that were overruled, and of layers that TI's cores would get wrong. */
bool assign_warn_of_limits(struct import *import, struct error *err);
