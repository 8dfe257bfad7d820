tidld_library(tidld_test_support FOLDERS . USES tidld_engine PkgConfig::CMOCKA)

add_executable(make-model main.c)
target_link_libraries(make-model PRIVATE tidld_test_support)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    add_library(tidld_emulated_avx512 OBJECT ${PROJECT_SOURCE_DIR}/engine/kernels/micro/avx512.c)
    target_include_directories(tidld_emulated_avx512 SYSTEM PRIVATE emulated_avx512)
    target_compile_definitions(tidld_emulated_avx512 PRIVATE micro_avx512=micro_avx512_emulated)
    # Wrapping sums are what the instructions do; sanitizers would report SIMDe's, and slowly.
    target_compile_options(tidld_emulated_avx512 PRIVATE -Wno-psabi -fwrapv -fno-sanitize=all -Og)
    set_target_properties(tidld_emulated_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_sources(tidld_test_support PRIVATE $<TARGET_OBJECTS:tidld_emulated_avx512>)
endif()
