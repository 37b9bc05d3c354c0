//! Process groups, by which a child is killed together with its descendants.

use std::io;
use std::process::{Child, Command};

/// Spawns `command` in a new process group, so that its descendants can be killed with it.
#[cfg(unix)]
pub(super) fn spawn_in_new_process_group(command: &mut Command) -> io::Result<Child> {
    std::os::unix::process::CommandExt::process_group(command, 0).spawn()
}

#[cfg(windows)]
pub(super) fn spawn_in_new_process_group(command: &mut Command) -> io::Result<Child> {
    const NEW_GROUP_BELOW_NORMAL_PRIORITY: u32 = 0x4200;
    std::os::windows::process::CommandExt::creation_flags(command, NEW_GROUP_BELOW_NORMAL_PRIORITY)
        .spawn()
}

#[cfg(unix)]
pub(super) fn kill_group(leader: u32) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
}

#[cfg(windows)]
pub(super) fn kill_group(leader: u32) {
    // It fails only if the child has ended.
    _ = Command::new("taskkill").args(["/f", "/t", "/pid", &leader.to_string()]).output();
}
