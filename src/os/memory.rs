//! How much memory is free for more children.

use std::fs;

/// In bytes, within the container's limit if there is one. `None` where the system does not say.
pub fn available() -> Option<u64> {
    let field = |file: &str, name: &str| -> Option<u64> {
        let text = fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    let machine = field("/proc/meminfo", "MemAvailable:")? << 10;
    let used = field("/sys/fs/cgroup/memory.stat", "anon ");
    let container = field("/sys/fs/cgroup/memory.max", "").zip(used).map(|(limit, used)| limit.saturating_sub(used));
    Some(machine.min(container.unwrap_or(u64::MAX)))
}
