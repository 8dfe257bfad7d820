tidld_library(tidld_test_support FOLDERS . USES tidld_engine PkgConfig::CMOCKA Threads::Threads)

add_executable(make-model main.c)
target_link_libraries(make-model PRIVATE tidld_test_support)
