# What runs tidld as a service. systemd and udev look in lib/, whatever the architecture.
configure_file(systemd/tidld.service.in tidld.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tidld.service DESTINATION lib/systemd/system)
install(FILES systemd/tidld.sysusers DESTINATION lib/sysusers.d RENAME tidld.conf)
install(FILES udev/70-tidld.rules DESTINATION lib/udev/rules.d)
install(FILES systemd/ti-opencl.conf devicetree/tidld.dtso DESTINATION ${CMAKE_INSTALL_DATADIR}/tidld)
install(FILES ${PROJECT_SOURCE_DIR}/docs/board.md TYPE DOC)

# The config file is the user's once it is there. Under /usr it belongs in /etc.
install(CODE "
    set(folder \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_SYSCONFDIR}/tidld\")
    if(CMAKE_INSTALL_PREFIX STREQUAL \"${CMAKE_INSTALL_PREFIX}\")
        set(folder \"${CMAKE_INSTALL_FULL_SYSCONFDIR}/tidld\")
    endif()
    if(NOT EXISTS \"\$ENV{DESTDIR}\${folder}/tidld.conf\")
        file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/tidld.conf\" DESTINATION \"\${folder}\")
    endif()")
