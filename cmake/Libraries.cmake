find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

# Nodes lack libcgroup.so.2: Debian 13 has another version, and RHEL 9 none.
find_library(CGROUP_ARCHIVE libcgroup.a PATHS ${systemd_LIBDIR} REQUIRED)

# The shared builds of spdlog, fmt and toml++ would bring a second libstdc++, so only their headers are used.
find_path(SPDLOG_HEADERS spdlog/spdlog.h REQUIRED)
find_path(TOMLPLUSPLUS_HEADERS toml++/toml.h REQUIRED)
add_library(spdlog_headers INTERFACE)
target_compile_definitions(spdlog_headers INTERFACE SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
