tidld_library(tidld_c66x FOLDERS . isa memory USES tidld_base)

# Its fences order memory for other processes, which ThreadSanitizer does not follow anyway.
if(TIDLD_SANITIZE MATCHES thread)
    target_compile_options(tidld_c66x PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
