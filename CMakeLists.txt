cmake_minimum_required(VERSION 4.4)
project(memwarden VERSION 0.2.0 DESCRIPTION "Memory enforcement for HTCondor execute nodes" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "memwarden needs GCC 16 or later; this is ${CMAKE_CXX_COMPILER_VERSION}")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
  set(CMAKE_INSTALL_PREFIX /usr CACHE PATH "" FORCE)
endif()
option(BUILD_TESTING "Build the tests and benchmarks" ON)

include(cmake/Compiler.cmake)
include(cmake/Libraries.cmake)

foreach(part base policy decide kernel record views pool batch daemon service cli)
  add_subdirectory(engine/${part})
endforeach()

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
