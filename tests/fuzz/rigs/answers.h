/* Answers as libtidld reads them. Apart from service.h, since the two sides share struct names. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* The kind of result that a method has; -1 if libtidld never calls it. */
int answer_kind(const char *method);

/* Decodes an answer and uses all of it, as a program would. Any `kind` from 0 up will do. */
bool answer_use(int kind, struct bytes answer, struct error *err);
