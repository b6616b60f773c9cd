add_library(simulation STATIC fake_condor.cpp fake_host.cpp fake_kernel.cpp fake_starter.cpp invariants.cpp memory_recorder.cpp
                              random_scenario.cpp simulated_node.cpp)
target_include_directories(simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulation PUBLIC memwarden_daemon memwarden_views)

add_executable(simulate simulate.cpp)
target_link_libraries(simulate PRIVATE simulation)

add_executable(overcommit_benchmark overcommit_benchmark.cpp)
target_link_libraries(overcommit_benchmark PRIVATE simulation)

memwarden_tests(simulation SOURCES scenarios_test.cpp USES simulation)
