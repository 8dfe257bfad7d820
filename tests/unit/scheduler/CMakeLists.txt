if(TARGET tidld_scheduler)
    tidld_library(tidld_scheduler_rig FOLDERS rig USES tidld_scheduler tidld_test_support)
    tidld_unit_tests(tidld_scheduler_rig)
endif()
