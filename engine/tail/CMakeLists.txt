tidld_library(tidld_tail FOLDERS . USES tidld_base m)

# So that the loops over floats become vector code. 32-bit NEON flushes denormals, which GCC accepts
# only as "unsafe"; the order of operations stays as written.
target_compile_options(tidld_tail PRIVATE -fno-math-errno -fno-trapping-math)
set_source_files_properties(elementwise.c move.c reduce.c resize.c run.c
                            PROPERTIES COMPILE_OPTIONS -O3)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
    target_compile_options(tidld_tail PRIVATE -mfpu=neon-vfpv4 -funsafe-math-optimizations
                           -fno-associative-math -fno-reciprocal-math -fsigned-zeros)
endif()
