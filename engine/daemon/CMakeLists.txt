memwarden_part(daemon
  SOURCES cgroup_sampler.cpp daemon.cpp dry_run_executor.cpp job.cpp job_adoption.cpp job_manager.cpp job_processes.cpp
          job_sampling.cpp limit_restore.cpp limit_writer.cpp live_executor.cpp memory_diagnostics.cpp node_monitor.cpp
          node_sampler.cpp sample_scheduler.cpp saved_job.cpp state_store.cpp
  USES memwarden_batch)
target_link_libraries(memwarden_daemon PRIVATE nlohmann_json::nlohmann_json)
