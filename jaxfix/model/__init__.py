"""The records and enums that the other packages share. Nothing here touches a file, a process or the network."""
