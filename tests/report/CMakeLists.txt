find_program(NODE node REQUIRED)
add_test(NAME report_in_browser COMMAND ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/report.test.js)
set_property(TEST report_in_browser PROPERTY ENVIRONMENT
  MEMWARDEN=$<TARGET_FILE:memwarden> GENERATE_RECORD=$<TARGET_FILE:generate_record>
  SCREENSHOTS=${PROJECT_BINARY_DIR}/screenshots)
