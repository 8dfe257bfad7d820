pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

tidld_add_folders(lib)

tidld_library(tidld_cli FOLDERS cli cli/frame cli/infer cli/stats cli/output USES tidld_base PkgConfig::JANSSON)
foreach(library tidld_client tidld_import tidld_compare tidld_package tidld_image tidld_place tidld_engine)
    if(TARGET ${library})
        target_link_libraries(tidld_cli PUBLIC ${library})
    endif()
endforeach()

add_executable(tidlctl cli/main.c)
target_link_libraries(tidlctl PRIVATE tidld_cli)
install(TARGETS tidlctl)
