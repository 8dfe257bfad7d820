# The tests start workers, which need the emulator too in a cross build.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/script/ti-mock-worker
     "#!/bin/sh\nexec ${emulator} '${PROJECT_BINARY_DIR}/bin/tidld-ti-worker' \"$@\"\n")
file(COPY ${CMAKE_CURRENT_BINARY_DIR}/script/ti-mock-worker
     DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)

add_compile_definitions(TEST_PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
tidld_unit_tests(tidld_ti_opencl)
add_dependencies(test_ti_opencl_backend tidld-ti-worker ti-mock)
