memwarden_part(base
  SOURCES file.cpp log.cpp suggestion.cpp text.cpp units/amount.cpp units/duration.cpp units/quantity.cpp units/signal.cpp
  USES Threads::Threads)
target_link_libraries(memwarden_base PRIVATE spdlog_headers)
