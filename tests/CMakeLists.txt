find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
find_library(RAPIDCHECK rapidcheck PATHS ${systemd_LIBDIR} REQUIRED)
include(GoogleTest)

# Tests run on the build machine, and share its libstdc++ with Debian's builds of the test libraries.
get_directory_property(link_options LINK_OPTIONS)
list(FILTER link_options EXCLUDE REGEX "^-static-")
set_directory_properties(PROPERTIES LINK_OPTIONS "${link_options}")

add_custom_target(unit_tests)

# The unit and property tests of one part, as the program <name>_tests. Property tests run from a fixed seed.
function(memwarden_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;USES")
  add_executable(${name}_tests ${tests_SOURCES})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_tests PRIVATE MEMWARDEN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising a test takes far longer than running it.
  target_compile_options(${name}_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_link_libraries(${name}_tests PRIVATE ${tests_USES} GTest::gmock GTest::gtest_main ${RAPIDCHECK})
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 LABELS unit)
  add_dependencies(unit_tests ${name}_tests)
endfunction()

foreach(directory unit/policy unit/decide unit/kernel unit/batch unit/daemon unit/record unit/views unit/pool simulation bench fuzz)
  add_subdirectory(${directory})
endforeach()
