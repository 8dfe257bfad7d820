/* What model.json says of each layer: its name, and how its tensors stand to the source's. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/profile.h"

/* Fills in import->meta.layers, from the gains and centres that the network was made with. */
bool describe_layers(struct import *import, const struct profile *profile, struct error *err);
