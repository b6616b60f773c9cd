memwarden_tests(usage_history SOURCES usage_history_test.cpp USES memwarden_usage_history)
memwarden_tests(pool
  SOURCES advice_test.cpp job_query_test.cpp pool_source_test.cpp pool_status_test.cpp
  USES memwarden_pool nlohmann_json::nlohmann_json)
