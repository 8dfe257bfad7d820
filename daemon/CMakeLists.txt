pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv>=1.29)

add_subdirectory(scheduler)
if(TIDLD_HTTP)
    set(http_folders http http/routes)
else()
    set(http_folders http/absent)
endif()
tidld_library(tidld_daemon FOLDERS . codec infer limits loop methods publish rpc service store system ${http_folders}
              USES tidld_scheduler tidld_verify tidld_proto_json tidld_remoteproc tidld_ti_opencl
                   tidld_doctor PkgConfig::LIBUV PkgConfig::SODIUM PkgConfig::BASE64)

if(TIDLD_HTTP)
    pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
    pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib>=1.2.11)
    target_link_libraries(tidld_daemon PUBLIC PkgConfig::MICROHTTPD PkgConfig::ZLIB)
    set(dashboard ${CMAKE_CURRENT_SOURCE_DIR}/http/dashboard)
    file(GLOB dashboard_files CONFIGURE_DEPENDS ${dashboard}/*)
    set_source_files_properties(http/routes/dashboard.c PROPERTIES
                                OBJECT_DEPENDS "${dashboard_files}"
                                COMPILE_DEFINITIONS DASHBOARD_FOLDER="${dashboard}")
endif()

add_executable(tidld_program main.c)
target_link_libraries(tidld_program PRIVATE tidld_daemon)
set_target_properties(tidld_program PROPERTIES OUTPUT_NAME tidld)
install(TARGETS tidld_program)
