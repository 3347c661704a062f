"""One module for each command. Each reads its inputs, calls a workflow and shows the result."""
