# Man pages, completion and the Debian package.

install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME tidlctl)
foreach(program tidld tidld-emu)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/completions/${program}
         "# shellcheck shell=bash\nsource \"\${BASH_SOURCE[0]%/*}/tidlctl\"\n")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completions/${program}
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

# The pages are made from each program's --help, so a cross build needs an emulator for them.
set(pages ${CMAKE_CURRENT_BINARY_DIR}/man)
file(MAKE_DIRECTORY ${pages})
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(WARNING "There will be no man pages; install qemu-user to get them")
else()
    add_custom_command(OUTPUT ${pages}/man1/tidlctl.1
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-pages.sh ${pages} ${PROJECT_VERSION}
                $<TARGET_FILE_DIR:tidlctl> ${CMAKE_CROSSCOMPILING_EMULATOR}
        DEPENDS man-pages.sh help-to-man.awk tidld_program tidlctl tidld-emu
        VERBATIM)
    add_custom_target(man-pages ALL DEPENDS ${pages}/man1/tidlctl.1)
endif()
install(DIRECTORY ${pages}/ TYPE MAN)

include(debian/package.cmake)
