tidld_unit_tests()
