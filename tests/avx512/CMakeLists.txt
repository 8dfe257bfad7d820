# The programs of tests/avx512.sh. Sanitizers cannot be linked statically.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" OR TIDLD_SANITIZE)
    return()
endif()

add_executable(write-cases EXCLUDE_FROM_ALL write_cases.c)
target_link_libraries(write-cases PRIVATE tidld_test_support)

add_executable(check-cases EXCLUDE_FROM_ALL check_cases.c)
# By their files, which leaves out the shared libraries that other parts of base/ need.
target_link_libraries(check-cases PRIVATE $<TARGET_FILE:tidld_engine> $<TARGET_FILE:tidld_base>)
add_dependencies(check-cases tidld_engine tidld_base)
target_link_options(check-cases PRIVATE -static -no-pie)
