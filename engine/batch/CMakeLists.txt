memwarden_part(batch
  SOURCES cgroup_source.cpp cgroup_watcher.cpp job_source.cpp
          docker/client.cpp docker/container_attribution.cpp docker/container_watcher.cpp
          htcondor/cgroup_layout.cpp htcondor/chirp_client.cpp htcondor/classad.cpp htcondor/hold_state_machine.cpp
          htcondor/job_attributes.cpp htcondor/job_identification.cpp htcondor/job_locator.cpp htcondor/machine_ad.cpp
          htcondor/slot_ad.cpp htcondor/source.cpp htcondor/source_holds.cpp
          htcondor/startd_client.cpp htcondor/starter.cpp
  USES memwarden_decide memwarden_usage_history nlohmann_json::nlohmann_json)
target_compile_definitions(memwarden_batch PUBLIC MEMWARDEN_VERSION="${PROJECT_VERSION}")
