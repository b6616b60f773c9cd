memwarden_part(usage_history SOURCES usage_history.cpp usage_history_codec.cpp USES memwarden_decide)

memwarden_part(pool
  SOURCES ad_reader.cpp advice.cpp advise.cpp hold_reason_parser.cpp job_ad.cpp job_query.cpp pool_explain.cpp
          pool_source.cpp pool_status.cpp run_conversion.cpp subprocess_reader.cpp
  USES memwarden_usage_history memwarden_views)
target_link_libraries(memwarden_pool PRIVATE nlohmann_json::nlohmann_json)
