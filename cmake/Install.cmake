install(TARGETS memwarden DESTINATION bin)
install(FILES systemd/memwarden.service systemd/memwarden.slice DESTINATION lib/systemd/system)
install(DIRECTORY condor policies DESTINATION share/memwarden)
install(FILES monitoring/alerts.yml DESTINATION share/memwarden/prometheus)
# Empty: a policy that no package owns survives every upgrade and removal.
install(DIRECTORY DESTINATION /etc/memwarden)

install(FILES README.md DESTINATION share/doc/memwarden)
install(DIRECTORY docs packaging/notices DESTINATION share/doc/memwarden)
install(FILES packaging/memwarden.bash DESTINATION share/bash-completion/completions RENAME memwarden)

set(manual ${PROJECT_BINARY_DIR}/memwarden.8)
configure_file(packaging/memwarden.8.in ${manual} @ONLY)
execute_process(COMMAND gzip -9 --no-name --force --keep ${manual} COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${manual}.gz DESTINATION share/man/man8)

include(${CMAKE_CURRENT_LIST_DIR}/Package.cmake)
