tidld_unit_tests(tidld_client)

# tests/system/test_library.py runs it against two daemons.
add_executable(library-user library_user.c)
target_link_libraries(library-user PRIVATE tidld_test_support libtidld)
