#pragma once

namespace memwarden {

// Confines every thread, and each command that the daemon starts, to the system calls that they need. The rest fail
// with ENOSYS.
void restrict_system_calls();

}  // namespace memwarden
