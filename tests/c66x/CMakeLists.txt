add_executable(c66x-run run.c)
target_link_libraries(c66x-run PRIVATE tidld_c66x)

add_executable(c66x-decode decode.c)
target_link_libraries(c66x-decode PRIVATE tidld_c66x)

add_subdirectory(kernels)
