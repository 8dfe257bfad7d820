/*
 * Keeps an output from destroying an input. Comparing the two is not enough: in
 * `--draw a.png b.png` or `--out *.png`, a file that was meant as an input has become the output.
 */
#pragma once

#include "base/options.h"

/*
 * Fails if `path`, the value of `option`, is one of `inputs` ("-" is standard input) or another
 * file that this option would not have written. Files of its own hold `mark` in their first
 * kilobyte. For bare bytes `mark` is NULL, and a picture, a model or a file like an input is
 * refused.
 */
bool overwrite_check(const char *option, const char *path, const char *mark,
                     struct text_list inputs, struct error *err);
