memwarden_tests(kernel SOURCES limits_test.cpp usage_test.cpp USES memwarden_kernel)
