# CPack runs this between installing into its staging folder and packing it.
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/finish.sh ${CPACK_TEMPORARY_DIRECTORY}
                        ${CPACK_PACKAGE_VERSION} ${CPACK_PACKAGE_CONTACT}
                OUTPUT_VARIABLE libraries OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "${libraries}, init-system-helpers (>= 1.52), systemd | systemd-standalone-sysusers | systemd-sysusers")
