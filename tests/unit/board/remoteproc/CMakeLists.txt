tidld_unit_tests(tidld_emu)
