# Each source here is one libFuzzer program, with its seeds in corpus/<name>/.
option(MEMWARDEN_FUZZ "Build the fuzzers: needs clang++ and MEMWARDEN_SANITIZE=fuzzer-no-link,address,undefined" OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(parts "")
foreach(part pool usage_history daemon batch kernel record policy)
  list(APPEND parts $<TARGET_NAME_IF_EXISTS:memwarden_${part}>)
endforeach()

if(NOT MEMWARDEN_FUZZ)
  # Never built: it puts the sources in compile_commands.json for clang-tidy.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzz_sources PRIVATE ${parts})
  return()
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT MEMWARDEN_SANITIZE MATCHES "fuzzer-no-link")
  message(FATAL_ERROR "MEMWARDEN_FUZZ needs -DCMAKE_CXX_COMPILER=clang++-22 and "
                      "-DMEMWARDEN_SANITIZE=fuzzer-no-link,address,undefined")
endif()

add_custom_target(fuzzers)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ${parts})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
