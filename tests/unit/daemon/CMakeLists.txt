memwarden_tests(daemon SOURCES live_views_test.cpp saved_job_test.cpp
  USES memwarden_daemon memwarden_live_views nlohmann_json::nlohmann_json)

add_test(NAME alert_rules COMMAND promtool test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)
add_executable(print_metrics print_metrics.cpp)
target_link_libraries(print_metrics PRIVATE memwarden_live_views)
add_test(NAME metrics COMMAND bash -o pipefail -c "$<TARGET_FILE:print_metrics> | promtool check metrics")
