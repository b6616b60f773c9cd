set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the compiler's time goes to the standard library's templates, which this instantiates once for each library.
option(CMAKE_UNITY_BUILD "Compile each part as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -D_FORTIFY_SOURCE=2")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(CheckPIESupported)
check_pie_supported()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# Execute nodes have an older libstdc++ than the build machine.
add_link_options(-static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed,-z,relro,-z,now)

set(MEMWARDEN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(MEMWARDEN_SANITIZE)
  add_compile_options(-fsanitize=${MEMWARDEN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MEMWARDEN_SANITIZE})
endif()

# One directory of the engine, as the library memwarden_<name>.
function(memwarden_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  add_library(memwarden_${name} STATIC ${part_SOURCES})
  target_include_directories(memwarden_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/engine)
  target_link_libraries(memwarden_${name} PUBLIC ${part_USES})
endfunction()
