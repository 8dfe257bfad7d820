tidld_unit_tests(tidld_cli)
