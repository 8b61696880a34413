"""digitlab init: start a project that uses the installed package, or upgrade one."""
