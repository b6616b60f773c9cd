memwarden_tests(batch SOURCES docker_test.cpp hold_state_machine_test.cpp htcondor_test.cpp USES memwarden_batch)
