add_executable(bench-layers layers.c)
target_link_libraries(bench-layers PRIVATE tidld_engine)

add_executable(bench-describe describe.c)
target_link_libraries(bench-describe PRIVATE tidld_engine)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    add_executable(bench-peak peak.c)
    target_link_libraries(bench-peak PRIVATE tidld_engine)
endif()
