# The portable part. Whoever links it defines platform.h, as c66x/ does for a DSP.
tidld_library(tidld_firmware FOLDERS . runtime USES tidld_engine)
add_subdirectory(kernels)

# Not built by default, as it may have to build its toolchain first.
add_custom_target(firmware
    COMMAND make --silent --jobs=2 --file=board/firmware/Makefile
            OUT=${PROJECT_BINARY_DIR}/firmware VERSION=${PROJECT_VERSION}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} USES_TERMINAL VERBATIM)
