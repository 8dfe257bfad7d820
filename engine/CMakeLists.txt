tidld_library(tidld_engine FOLDERS . model kernels kernels/reference run sample sim USES tidld_base)

set_source_files_properties(kernels/reference/convolution.c PROPERTIES COMPILE_OPTIONS -O3)

# Only the vector kernels get their instruction set's flags, so one binary runs on any x86-64.
set(kernel_options -O3 -fno-stack-protector -fno-trapping-math)
file(GLOB drivers CONFIGURE_DEPENDS kernels/vector/*.c kernels/channelwise/*.c)
list(FILTER drivers EXCLUDE REGEX "/(avx2|avx512|neon).c$")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    file(GLOB avx512 CONFIGURE_DEPENDS kernels/avx512/*.c kernels/micro/avx512.c)
    set(avx2 kernels/micro/avx2.c kernels/micro/avx2_tiles.c kernels/channelwise/avx2.c)
    set(microkernels ${avx2} ${avx512} kernels/channelwise/avx512.c)
    set_source_files_properties(${drivers} ${avx2} PROPERTIES COMPILE_FLAGS -mavx2)
    set(vnni_flags "-mavx512bw -mavx512vl -mavx512vnni -mbmi2")
    set_source_files_properties(${avx512} PROPERTIES COMPILE_FLAGS
                                "${vnni_flags} -mavx512vbmi -mavx512vbmi2")
    set_source_files_properties(kernels/channelwise/avx512.c PROPERTIES COMPILE_FLAGS "${vnni_flags}")
    # Sanitizers make these kernels slow to compile, so such a build has only one set of them.
    if(NOT TIDLD_SANITIZE)
        add_subdirectory(kernels/avx512)
        target_sources(tidld_engine PRIVATE $<TARGET_OBJECTS:tidld_without_vbmi>)
        set_source_files_properties(kernels/isa.c PROPERTIES COMPILE_DEFINITIONS HAS_WITHOUT_VBMI)
        # Both sets use these.
        set_source_files_properties(kernels/avx512/argmax.c kernels/avx512/conv_cycles.c
                                    kernels/avx512/conv_layout.c
                                    kernels/avx512/conv_pack.c kernels/avx512/pieces.c
                                    PROPERTIES COMPILE_FLAGS "${vnni_flags}")
    endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)")
    set(microkernels kernels/micro/neon.c kernels/channelwise/neon.c)
    if(CMAKE_SIZEOF_VOID_P EQUAL 4)
        target_compile_options(tidld_engine PRIVATE -mfpu=neon-vfpv4)
    endif()
endif()
if(microkernels)
    target_sources(tidld_engine PRIVATE ${drivers} ${microkernels})
    set_source_files_properties(${drivers} ${microkernels} PROPERTIES COMPILE_OPTIONS
                                "${kernel_options}")
endif()
if(microkernels AND TIDLD_SANITIZE MATCHES undefined)
    # Checking each pointer of the unrolled loops takes minutes to compile. ASan checks them too.
    set_property(SOURCE ${microkernels} APPEND PROPERTY COMPILE_OPTIONS
                 -fno-sanitize=pointer-overflow,null,object-size -fno-sanitize-address-use-after-scope)
endif()
if(microkernels AND TIDLD_SANITIZE MATCHES fuzzer)
    # Unrolled code with every check takes clang minutes. Microkernels keep AddressSanitizer.
    set_source_files_properties(${drivers} PROPERTIES COMPILE_OPTIONS -O1)
    set_source_files_properties(${microkernels} PROPERTIES COMPILE_OPTIONS
                                -fno-sanitize=undefined,fuzzer-no-link)
endif()

add_subdirectory(dsp)
add_subdirectory(place)
add_subdirectory(image)
add_subdirectory(tail)
add_subdirectory(meta)
add_subdirectory(postprocess)
add_subdirectory(verify)
