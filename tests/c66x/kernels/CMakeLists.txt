tidld_library(tidld_c66x_networks FOLDERS . USES tidld_test_support tidld_dsp_kernels m)

add_executable(c66x-kernels main.c)
target_link_libraries(c66x-kernels PRIVATE tidld_c66x_networks)
target_compile_definitions(tidld_c66x_networks PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_test(NAME test_c66x_twins COMMAND c66x-kernels twins WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# What runs on the simulated core. Like the firmware, it is not built by default.
add_custom_target(c66x-kernels-elf
    COMMAND ${CMAKE_COMMAND} -E env TIDLD_BUILD=${PROJECT_BINARY_DIR}
            ${PROJECT_SOURCE_DIR}/tests/c66x/link.sh ${PROJECT_BINARY_DIR}/tests/run-network.elf
            ${CMAKE_CURRENT_SOURCE_DIR}/dsp/run_network.c
    VERBATIM)
add_dependencies(c66x-kernels-elf firmware c66x-kernels c66x-run)

add_custom_target(c66x-cycles COMMAND c66x-kernels table
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} USES_TERMINAL)
add_dependencies(c66x-cycles c66x-kernels-elf)
