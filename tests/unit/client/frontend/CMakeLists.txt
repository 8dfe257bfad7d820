tidld_unit_tests(tidld_import)

add_executable(float-run float_run.c)
target_link_libraries(float-run PRIVATE tidld_import PkgConfig::JANSSON)
