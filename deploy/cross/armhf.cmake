# Builds for the Cortex-A15 of a TDA2 or AM57x:
#
#   cmake -B build-armhf -G Ninja --toolchain deploy/cross/armhf.cmake
#
# The libraries are Debian's, fetched by sysroot.sh. For another image, such as TI's SDK, add
# -DTIDLD_SYSROOT=FOLDER, and -DCMAKE_C_COMPILER=FILE if it has a compiler of its own.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7l)
if(NOT CMAKE_C_COMPILER)
    set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
endif()
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-a15 -mfpu=neon-vfpv4 -mfloat-abi=hard")

if(NOT TIDLD_SYSROOT)
    execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/sysroot.sh RESULT_VARIABLE failed
                    OUTPUT_VARIABLE sysroot OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(failed)
        message(FATAL_ERROR "No armhf sysroot could be made; sysroot.sh needs a Debian host. "
                            "Elsewhere, give one with -DTIDLD_SYSROOT=FOLDER.")
    endif()
    set(TIDLD_SYSROOT ${sysroot} CACHE PATH "The target's headers and libraries")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TIDLD_SYSROOT)

set(CMAKE_SYSROOT ${TIDLD_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(libraries ${TIDLD_SYSROOT}/usr/lib/arm-linux-gnueabihf)
# Where the linker finds what the libraries themselves need.
add_link_options(LINKER:-rpath-link,${libraries}:${TIDLD_SYSROOT}/lib/arm-linux-gnueabihf)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TIDLD_SYSROOT})
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR}
    ${libraries}/pkgconfig:${TIDLD_SYSROOT}/usr/lib/pkgconfig:${TIDLD_SYSROOT}/usr/share/pkgconfig)

# ctest runs the tests through this.
find_program(QEMU_ARM NAMES qemu-arm qemu-arm-static)
if(QEMU_ARM)
    set(CMAKE_CROSSCOMPILING_EMULATOR ${QEMU_ARM} -cpu cortex-a15 -L ${TIDLD_SYSROOT})
endif()
