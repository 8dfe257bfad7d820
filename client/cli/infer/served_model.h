/* The library's tensors, in the engine's terms. */
#pragma once

#include "client/lib/include/tidld.h"
#include "engine/model/net.h"

struct tensor tensor_of(const struct tidld_tensor *served);
