"""What the user asked for, in pip's language."""
