pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)

tidld_add_folders(scheduler)
tidld_library(tidld_daemon FOLDERS . methods rpc runtime service store
              USES tidld_scheduler tidld_package tidld_proto_json tidld_remoteproc tidld_ti_opencl
                   tidld_doctor PkgConfig::LIBUV PkgConfig::SODIUM)

add_executable(tidld_program main.c)
target_link_libraries(tidld_program PRIVATE tidld_daemon)
set_target_properties(tidld_program PROPERTIES OUTPUT_NAME tidld)
install(TARGETS tidld_program)
