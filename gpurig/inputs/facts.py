"""The names of a host's facts. Each is also a variable, with `ansible_` in front."""

FACTS = (
    *("architecture", "machine", "system", "kernel", "hostname", "nodename", "fqdn", "domain", "default_ipv4"),
    *("distribution", "distribution_version", "distribution_major_version", "distribution_release", "os_family"),
    *("pkg_mgr", "service_mgr", "processor_vcpus", "memtotal_mb", "python_version", "python", "date_time", "env"),
    *("user_id", "user_uid", "user_gid", "user_dir", "user_shell", "gpu"),
)
FACT_NAMES = frozenset({"ansible_facts", *(f"ansible_{name}" for name in FACTS)})
