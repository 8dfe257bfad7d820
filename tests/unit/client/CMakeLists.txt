tidld_unit_tests(tidld_client tidld_draw)

# tests/system/client/test_library.py runs it against two daemons.
add_executable(library-user library_user.c)
target_link_libraries(library-user PRIVATE tidld_test_support libtidld)

# tests/system/client/test_clients_agree.py compares what it prints with the other clients.
add_executable(print-results print_results.c)
target_link_libraries(print-results PRIVATE libtidld)

if(TARGET gsttidld)
    add_executable(print-regions print_regions.c)
    target_link_libraries(print-regions PRIVATE PkgConfig::GSTREAMER)
endif()
