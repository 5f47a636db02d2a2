"""An index on a server, with the methods of a local one."""
