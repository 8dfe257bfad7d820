# What runs tidld as a service. systemd and udev look in lib/, whatever the architecture.
configure_file(install-service.cmake.in install-service.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install-service.cmake)
install(FILES systemd/tidld.sysusers DESTINATION lib/sysusers.d RENAME tidld.conf)
install(FILES udev/70-tidld.rules DESTINATION lib/udev/rules.d)
install(FILES systemd/ti-opencl.conf devicetree/tidld.dtso haproxy.cfg haproxy-tls.cfg
        DESTINATION ${CMAKE_INSTALL_DATADIR}/tidld)
install(DIRECTORY demo DESTINATION ${CMAKE_INSTALL_DATADIR}/tidld PATTERN *.py EXCLUDE
        PATTERN __pycache__ EXCLUDE)
# The firmware is there once the target `firmware` has been built.
install(DIRECTORY ${PROJECT_BINARY_DIR}/firmware/ DESTINATION lib/firmware OPTIONAL
        FILES_MATCHING PATTERN tidld-*.elf PATTERN work EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

add_subdirectory(packaging)
