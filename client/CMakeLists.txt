add_subdirectory(lib)
add_subdirectory(pictures)
add_subdirectory(package)
add_subdirectory(draw)
add_subdirectory(gstreamer)
add_subdirectory(import)
add_subdirectory(compare)

tidld_library(tidld_cli FOLDERS cli cli/check cli/command cli/diff cli/eval cli/import cli/infer cli/input
                                cli/models cli/output cli/remote cli/selftest cli/stats
              USES tidld_client tidld_import tidld_compare tidld_package tidld_draw tidld_pictures tidld_place
                   tidld_engine)

add_executable(tidlctl cli/main.c)
target_link_libraries(tidlctl PRIVATE tidld_cli)
install(TARGETS tidlctl)
