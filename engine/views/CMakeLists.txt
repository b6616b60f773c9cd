set(uplot ${PROJECT_SOURCE_DIR}/node_modules/uplot)
if(NOT EXISTS ${uplot}/dist/uPlot.iife.min.js)
  message(FATAL_ERROR "The report embeds the chart library uPlot, which is not in ${uplot}. Run ./dev deps, or npm ci.")
endif()

memwarden_part(table SOURCES table.cpp)

memwarden_part(views
  SOURCES explain.cpp formatting.cpp json_text.cpp progress_line.cpp record_source.cpp replay.cpp replay_evaluator.cpp
          overcommit_estimate.cpp overcommit_simulation.cpp text_chart.cpp time_series.cpp
          report.cpp report_data.cpp report_jobs.cpp report_nodes.cpp report_totals.cpp
  USES memwarden_record memwarden_table)
target_link_libraries(memwarden_views PRIVATE nlohmann_json::nlohmann_json)

memwarden_part(live_views SOURCES metrics.cpp status.cpp USES memwarden_decide memwarden_table)
target_link_libraries(memwarden_live_views PRIVATE nlohmann_json::nlohmann_json)

# ccache does not notice that an embedded file has changed, so the command line carries their hash.
file(GLOB embedded page/* ${uplot}/dist/uPlot.iife.min.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
foreach(file ${embedded})
  file(SHA1 ${file} file_hash)
  string(SHA1 embedded_hash "${embedded_hash}${file_hash}")
endforeach()
set_source_files_properties(report.cpp PROPERTIES
  COMPILE_OPTIONS "--embed-dir=${uplot};-Wno-c++26-extensions;-Wno-c23-extensions;-DEMBEDDED_HASH=${embedded_hash}")
