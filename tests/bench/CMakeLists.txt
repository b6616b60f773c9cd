add_library(workload STATIC workload.cpp)
target_link_libraries(workload PUBLIC memwarden_record)

add_executable(generate_record generate_record.cpp)
target_link_libraries(generate_record PRIVATE workload CLI11::CLI11)

add_executable(micro_benchmarks micro_benchmarks.cpp)
target_link_libraries(micro_benchmarks PRIVATE workload benchmark::benchmark)

add_executable(evaluate_advice evaluate_advice.cpp)
target_link_libraries(evaluate_advice PRIVATE memwarden_pool nlohmann_json::nlohmann_json)

add_executable(job_ads job_ads.cpp)
target_include_directories(job_ads PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(job_ads PRIVATE memwarden_pool)
