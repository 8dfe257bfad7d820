find_package(ZLIB REQUIRED)
tidld_unit_tests(ZLIB::ZLIB)
