memwarden_tests(policy
  SOURCES check_command_test.cpp compatibility_test.cpp error_test.cpp examples_test.cpp loader_test.cpp parser_test.cpp
          property_test.cpp rule_analysis_test.cpp rule_matching_test.cpp units_test.cpp
  USES memwarden_policy)
