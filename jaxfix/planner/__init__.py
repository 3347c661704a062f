"""Choose the stack. Nothing here touches a file, a process or the network."""
