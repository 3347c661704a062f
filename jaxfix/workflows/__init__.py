"""What each command does, as functions of records. Nothing here reads the command line or prints."""
