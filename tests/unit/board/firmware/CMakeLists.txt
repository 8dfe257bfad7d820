tidld_unit_tests(tidld_emu)
target_link_options(test_firmware_service PRIVATE LINKER:--wrap=calloc LINKER:--wrap=free)
