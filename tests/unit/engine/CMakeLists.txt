find_package(ZLIB REQUIRED)
tidld_unit_tests(ZLIB::ZLIB Threads::Threads)
target_link_options(test_engine_plan PRIVATE LINKER:--wrap=calloc,--wrap=malloc)
