pkg_check_modules(NANOMSG REQUIRED IMPORTED_TARGET nanomsg>=1.1)

# tidlctl and the tests link this one.
tidld_library(tidld_client FOLDERS . results transport USES tidld_proto_json PkgConfig::NANOMSG)

# libtidld.so, from the same objects. SOVERSION changes only if the ABI breaks.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libtidld.map)
add_library(libtidld SHARED $<TARGET_OBJECTS:tidld_client>)
target_link_libraries(libtidld PRIVATE tidld_proto_json PkgConfig::NANOMSG)
target_link_options(libtidld PRIVATE LINKER:--version-script=${exports})
target_include_directories(libtidld INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(libtidld PROPERTIES
    OUTPUT_NAME tidld
    EXPORT_NAME tidld
    SOVERSION 1
    VERSION 1.0.0
    LINKER_LANGUAGE C
    LINK_DEPENDS ${exports}
    PUBLIC_HEADER include/tidld.h)
install(TARGETS libtidld EXPORT tidld)

# For pkg-config and find_package. Both find the prefix from where they lie, so it may move.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tidld)
install(EXPORT tidld NAMESPACE tidld:: FILE tidld-config.cmake DESTINATION ${package_folder})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(tidld-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tidld-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(tidld.pc.in tidld.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tidld.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
