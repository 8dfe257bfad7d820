add_subdirectory(lib)

tidld_library(tidld_cli FOLDERS cli cli/frame cli/infer cli/stats cli/output
              USES tidld_client tidld_import tidld_compare tidld_package tidld_image tidld_place
                   tidld_engine tidld_json)

add_executable(tidlctl cli/main.c)
target_link_libraries(tidlctl PRIVATE tidld_cli)
install(TARGETS tidlctl)
