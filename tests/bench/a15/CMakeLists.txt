# The programs of a15.sh: one for the emulator on the host, and one for the emulated processor.
add_library(count-instructions MODULE EXCLUDE_FROM_ALL plugin.c)

if(TIDLD_XNNPACK)
    set(libraries ${TIDLD_XNNPACK}/usr/lib/arm-linux-gnueabihf)
    add_executable(bench-xnnpack EXCLUDE_FROM_ALL xnnpack.c)
    target_include_directories(bench-xnnpack SYSTEM PRIVATE ${TIDLD_XNNPACK}/usr/include)
    target_link_libraries(bench-xnnpack PRIVATE tidld_engine ${libraries}/libXNNPACK.so)
    target_link_options(bench-xnnpack PRIVATE LINKER:--disable-new-dtags,-rpath-link,${libraries})
endif()
