memwarden_tests(views
  SOURCES explain_test.cpp fixture_test.cpp overcommit_estimate_test.cpp replay_property_test.cpp replay_test.cpp
          report_test.cpp
  USES memwarden_views record_testing)

add_subdirectory(${PROJECT_SOURCE_DIR}/tests/report report)
