# It is loaded before a sanitizer's runtime, so it must not need one.
add_library(inject SHARED inject.c)
target_compile_options(inject PRIVATE -fno-sanitize=all -fno-builtin -U_FORTIFY_SOURCE)
target_link_libraries(inject PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(inject PROPERTIES
    LINK_OPTIONS ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
