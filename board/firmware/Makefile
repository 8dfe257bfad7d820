# Builds the firmware of both C66x DSPs. `cmake --build build --target firmware` runs this as:
#
#     make -f board/firmware/Makefile OUT=build/firmware VERSION=...
#
# With TOOLCHAIN=FOLDER it uses the tic6x-elf-gcc in FOLDER/bin, and builds none.

ifndef TOOLCHAIN
TOOLCHAIN := $(shell board/firmware/toolchain.sh || echo failed)
endif
ifneq ($(filter failed,$(TOOLCHAIN)),)
$(error there is no C6000 toolchain)
endif
TOOLS := $(TOOLCHAIN)/bin/tic6x-elf
WORK := $(OUT)/work

# GCC has no C66x target, and a C66x runs the C674x's code. Loops must not become calls of memcpy,
# which is slow for a few bytes. GCC would turn divisions into inexact products on this target.
COMPILE := $(TOOLS)-gcc -march=c674x -msdata=none -std=c11 -O2 -ffreestanding -ffp-contract=off \
	-fno-tree-loop-distribute-patterns -fno-reciprocal-math -ffunction-sections -fdata-sections \
	-Wall -Wextra -Wno-missing-field-initializers -I. -I$(WORK)/include \
	-DTIDLD_VERSION='"$(VERSION)"'
LINK := -nostdlib -T $(WORK)/link.ld -Wl,--gc-sections -Wl,--strip-debug $(WORK)/libfirmware.a -lgcc

SOURCES := base/error.c base/pool.c engine/kernels/arithmetic.c engine/kernels/conv_axis.c \
	engine/kernels/spans.c \
	$(wildcard engine/model/*.c engine/kernels/reference/*.c engine/run/plan*.c engine/dsp/*.c) \
	$(wildcard $(addprefix board/firmware/,*.c runtime/*.c kernels/*.c kernels/loops/*.S c66x/*.[cS]))
OBJECTS := $(patsubst %,$(WORK)/%.o,$(filter-out %/main.c,$(SOURCES)))
HEADERS := $(patsubst %,$(WORK)/include/%.h,errno stdio stdlib string strings)

name_of = $(shell sed -n 's/.*DSP$(1)_NAME "\(.*\)"/\1/p' board/memory_map.h)
ELF1 := $(OUT)/tidld-$(call name_of,1).elf
ELF2 := $(OUT)/tidld-$(call name_of,2).elf

.PHONY: firmware
.DELETE_ON_ERROR:
.SECONDARY:
firmware: $(ELF1) $(ELF2)

$(ELF1): $(WORK)/dsp1.o
$(ELF2): $(WORK)/dsp2.o
$(ELF1) $(ELF2): $(WORK)/libfirmware.a $(WORK)/link.ld
	$(COMPILE) $(filter %.o,$^) $(LINK) -o $@

$(WORK)/libfirmware.a: $(OBJECTS)
	rm -f $@
	$(TOOLS)-ar qcs $@ $^

$(WORK)/dsp1.o $(WORK)/dsp2.o: $(WORK)/dsp%.o: board/firmware/c66x/main.c board/firmware/Makefile | $(HEADERS)
	$(COMPILE) -DDSP=$* -MMD -MP -c $< -o $@

# The version is in the top CMakeLists.txt.
$(WORK)/board/firmware/service.c.o $(WORK)/board/firmware/rpmsg.c.o: CMakeLists.txt

$(WORK)/%.o: % board/firmware/Makefile | $(HEADERS)
	mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

$(WORK)/link.ld: board/firmware/c66x/link.ld board/memory_map.h
	mkdir -p $(@D)
	$(COMPILE) -E -P -x c $< -o $@

$(HEADERS):
	mkdir -p $(@D)
	echo '#include "board/firmware/c66x/libc.h"' >$@

-include $(OBJECTS:.o=.d) $(WORK)/dsp1.d $(WORK)/dsp2.d
