memwarden_part(service
  SOURCES control_server.cpp doctor.cpp doctor_htcondor.cpp exec.cpp instance_lock.cpp publisher.cpp service.cpp status_server.cpp
  USES memwarden_daemon memwarden_kernel memwarden_record memwarden_live_views)
