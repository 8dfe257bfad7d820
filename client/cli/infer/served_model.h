/* The library's tensors, in the engine's terms. */
#pragma once

#include "client/lib/include/tidld.h"
#include "engine/model/net.h"

struct tensor served_model_tensor(const struct tidld_tensor *served);
