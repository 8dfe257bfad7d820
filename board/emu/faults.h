/* A core misbehaves on its next frame when the name of a fault is in ROOT/cores/LABEL/fault. */
#pragma once

#include <stdio.h>

#include "board/emu/processor.h"
#include "board/firmware/service.h"

/* Takes CORE=FAULT, for the emulator that runs under `root`. */
bool faults_order(const char *root, const char *order, struct error *err);

void faults_print_help(FILE *out);

/* In a core's process: whose file to look at, and service_answer with the fault applied. */
void faults_watch(const struct emulated *core);
size_t faults_answer(struct firmware_service *service, struct bytes request,
                     struct wire_reply *reply);

/* The same for a reply of `size` bytes that has been made already. Returns its new size. */
size_t faults_apply(struct bytes request, struct wire_reply *reply, size_t size);
