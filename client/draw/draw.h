/* Results drawn onto the picture that they came from. Lines and letters grow with the picture. */
#pragma once

#include "client/draw/canvas.h"
#include "client/lib/include/tidld.h"

/* The results of one frame, which was sent with `draw`. Masks go under all else. */
void draw_results(struct canvas *canvas, const struct tidld_result *const *results, size_t count);
