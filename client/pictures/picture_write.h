/* Saving an image in the format that its name asks for. */
#pragma once

#include "engine/image/image.h"

/* Fails unless the name ends in .png, .jpg, .jpeg, .ppm, .pgm or .pnm. */
bool picture_write_check_name(const char *path, struct error *err);

/* Writes the format that the name's extension asks for. */
bool picture_write(const char *path, const struct image *image, struct error *err);
