memwarden_tests(decide
  SOURCES admission_test.cpp evaluate_sample_test.cpp job_state_machine_test.cpp limit_order_test.cpp
          limit_restore_test.cpp node_state_machine_test.cpp process_selection_test.cpp property_test.cpp
  USES memwarden_decide)
